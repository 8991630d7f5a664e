"""Who is let in, which models are offered, and the limits. Each request goes to the test's own server."""

import asyncio
from pathlib import Path

import openai
import pytest

from tests.support.server import ChatServer, preset
from tests.support.serving import local, said, serving
from tuffy_tui.app.served_models import ServedModels


def refusal(response):
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return response.status_code, error["code"]


async def test_the_host_has_to_be_this_machine_and_no_web_page_is_served():
    async with serving() as served:
        for host in (f"localhost:{served.port}", "LOCALHOST", "127.0.0.1:2222", "[::1]:2222"):
            assert (await served.http.get("/models", headers={"Host": host})).status_code == 200
        for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid:80"):
            assert refusal(await served.http.get("/models", headers={"Host": host})) == (403, "host_not_allowed")
        for origin in ("https://example.invalid", "null", "http://localhost:3000"):
            for method in ("POST", "OPTIONS"):
                response = await served.http.request(method, "/chat/completions", headers={"Origin": origin})
                assert refusal(response) == (403, "origin_not_allowed")
                assert "access-control-allow-origin" not in response.headers
        assert (await served.http.get("/models", headers={"Origin": served.url.removesuffix("/v1")})).is_success


@pytest.mark.parametrize("on_loopback", [True, False])
async def test_a_key_is_needed_once_it_is_set(on_loopback):
    async with serving("right-key", on_loopback=on_loopback) as served:
        assert (await served.sdk.models.list()).data == []
        assert refusal(await served.http.get("/models")) == (401, "invalid_api_key")
        with pytest.raises(openai.AuthenticationError):
            await served.sdk.with_options(api_key="wrong-key").models.list()
        by_name = {"Host": "desk.invalid", "Authorization": "bearer right-key"}
        assert (await served.http.get("/models", headers=by_name)).status_code == (403 if on_loopback else 200)
    assert "-key" not in "".join(served.log)


async def test_only_listed_local_models_are_served(tiny, shelve, configure):
    shelve(tiny, "Shelved")
    (Path.cwd() / "loose.gguf").symlink_to(tiny)
    (elsewhere := Path.home() / ".lmstudio" / "models" / "maker" / "Found-GGUF").mkdir(parents=True)
    (elsewhere / "Found.gguf").write_bytes(tiny.read_bytes())
    with ChatServer() as remote:
        configure('default_model = "far"', preset("far", remote), local("gone", "gone.gguf"))
        async with serving() as served:
            assert [model.id for model in (await served.sdk.models.list()).data] == ["Shelved", "lmstudio/Found"]
            assert (await served.sdk.models.retrieve("lmstudio/Found")).owned_by == "tuffy"
            for name in (str(tiny), "./loose.gguf", "local:Shelved", "Shel", "far", "far:other", "gone", None):
                response = await served.http.post("/chat/completions", json={"model": name, "messages": [said("Hi")]})
                assert refusal(response) == (404, "model_not_found")
                assert "Use one of: Shelved, lmstudio/Found." in response.text
            assert refusal(await served.http.get("/models/far")) == (404, "model_not_found")

            configure('default_model = "lmstudio/Found"')
            response = await served.http.post("/chat/completions", json={"max_tokens": 1, "messages": [said("Hi")]})
            assert response.json()["model"] == "lmstudio/Found"
        assert not remote.requests


async def test_bodies_are_bounded_in_size_and_time(monkeypatch):
    monkeypatch.setattr("tuffy_tui.server.middleware.LARGEST_BODY", 10**6)
    monkeypatch.setattr("tuffy_tui.server.middleware.SECONDS_TO_SEND_A_BODY", 0.3)

    async def in_pieces():
        for _ in range(20):
            yield b" " * 10**5

    async with serving() as served:
        for body in (b" " * 2 * 10**6, in_pieces()):
            assert refusal(await served.http.post("/embeddings", content=body)) == (413, "request_too_large")
        reader, writer = await asyncio.open_connection("127.0.0.1", served.port)
        writer.write(b"POST /v1/embeddings HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{")
        assert b" 408 " in await reader.readline()
        writer.close()


async def test_wrong_addresses_and_bugs_are_errors_of_the_same_shape(monkeypatch, home):
    async with serving() as served:
        assert refusal(await served.http.post("/responses", json={})) == (404, "unknown_url")
        assert refusal(await served.http.get("/chat/completions")) == (405, "unknown_url")
        assert refusal(await served.http.post("/chat/completions", content=b"{")) == (400, None)
        assert (await served.http.get(served.url.removesuffix("/v1") + "/models")).is_success
        monkeypatch.setattr(ServedModels, "listed", lambda _: 1 / 0)
        assert refusal(await served.http.get("/models")) == (500, None)
    assert "ZeroDivisionError" in (home / "cache" / "logs" / "errors.log").read_text()
