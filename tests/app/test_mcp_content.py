"""An MCP server's prompts and resources, and signing in to it."""

import socket
from functools import partial
from pathlib import Path

import httpx
import keyring
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from tests.app.test_custom_commands import answered, command, notices
from tests.providers.test_reach import MemoryKeyring
from tests.support.editor import editor_here
from tests.support.headless import headless
from tests.support.remote_mcp import Authority, remote_mcp
from tests.support.sessions import until
from tests.support.terminal import tuffy
from tests.support.user import running
from tests.support.workspaces import put
from tuffy_tui.app.commands.registry import commands_of
from tuffy_tui.core.attachments import Attachment, split
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths

PLAN = Attachment("file", "docs:note://plan", "Ship on Friday.")


@pytest.fixture
def docs():
    with remote_mcp():
        yield


@pytest.fixture
def authority():
    with remote_mcp(authority := Authority()):
        yield authority


@pytest.fixture
def ring(request):
    request.addfinalizer(partial(keyring.set_keyring, keyring.get_keyring()))
    keyring.set_keyring(ring := MemoryKeyring())
    return ring


async def reaches(app, state):
    await until(lambda: app.chat.project.mcp.states[0].state == state, lambda: notices(app))
    return app.chat.project.mcp.states[0].detail


async def browse(url, *, follows=True):
    async with httpx.AsyncClient(trust_env=False, verify=False, follow_redirects=follows) as browser:
        return await browser.get(url)


def files_with_tokens(home):
    return [path for path in home.rglob("*") if path.is_file() and b"refresh-" in path.read_bytes()]


async def test_prompts_are_commands_and_a_file_can_ask_for_a_resource(server, docs):
    command("issue", "Fix @docs:issue://$1.")
    async with headless() as app:
        await reaches(app, "ready")
        assert commands_of(app.chat)["docs:triage_bug"].usage == "/docs:triage_bug NUMBER [NOTE]"
        await app.do("/docs:triage_bug 7 it's\nbad", '/docs:triage_bug note="a b" 8', "/docs:lesson")
        await answered(app, "/issue 9", "once")
        await app.do("/docs:triage_bug")
        assert app.chat.draft.text == "/docs:triage_bug"
    assert "needs NUMBER" in notices(app)
    assert [split(each) for each in app.messages[::2]] == [
        ([], "Triage bug 7. Note: it's\nbad"),
        ([], "Triage bug 8. Note: a b"),
        ([Attachment("file", "docs:note://rules", "Be brief.")], "User: 2+2?\n\nAssistant: 4\n\nUser: 3+3?"),
        ([Attachment("file", "docs:issue://9", "Issue 9 is open.")], "Fix @docs:issue://9."),
    ]


async def test_an_editors_first_message_waits_for_the_servers_prompts(server, docs):
    async with editor_here() as editor:
        await editor.new()
        await editor.send("/docs:triage_bug 7")
    assert server.sent()[-1] == "Triage bug 7. Note: none"


async def test_resources_are_offered_and_attached_after_an_at_sign(server, docs):
    async with running(size=(90, 20)) as user:
        await user.until(lambda: user.chat.project.mcp.resources)
        await user.press(*"@road")
        await user.sees("docs:note://plan", "The roadmap")
        await user.press("tab")
        await user.until(lambda: user.attached == [PLAN])
        await user.paste("@docs:issue://1 ")
        await user.sees("was pasted")
        user.view.attacher.attach("docs:note://missing")
        await user.sees("did not give")
        user.view.attacher.attach("docs:note://logo")
        await user.until(lambda: [each.kind for each in user.attached] == ["file", "image"])


@pytest.mark.slow
def test_a_script_uses_prompts_and_resources(server, docs):
    assert tuffy("-p", "When is @docs:note://plan?")[0] == 0
    assert split(server.sent()[-1])[0] == [PLAN]
    assert (tuffy("-p", "/docs:triage_bug 7")[0], server.sent()[-1]) == (0, "Triage bug 7. Note: none")
    assert "was not attached" in tuffy("-p", "A report:\n@docs:note://plan")[2]
    assert "It has /docs:triage_bug, /docs:lesson" in tuffy("-p", "/docs:triage")[2]
    assert "without --no-tools" in tuffy("--no-tools", "-p", "@docs:note://plan")[2]


async def test_a_sign_in_is_asked_for_kept_in_the_keyring_refreshed_and_revoked(server, authority, ring, home):
    async with headless() as app:
        assert "/mcp login docs" in await reaches(app, "failed")
        assert (authority.clients, app.links) == ({}, [])
        await app.do("/mcp login docs")
        assert app.links[0] in notices(app)
        assert "close this tab" in (await browse(app.links[0])).text
        await reaches(app, "ready")
        assert "The tokens are in the system keyring" in notices(app)
    authority.access.clear()
    async with headless() as app:
        await reaches(app, "ready")
        assert (authority.refreshes, app.links, files_with_tokens(home)) == (1, [], [])
        assert next(iter(authority.refresh)) in str(ring.kept)
        await app.do("/mcp logout docs")
        await reaches(app, "failed")
    assert (ring.kept, authority.refresh, "revoked" in notices(app)) == ({}, {}, True)


@pytest.mark.parametrize("secret", [None, pytest.param("s3cret", marks=pytest.mark.slow)])
async def test_an_app_that_was_registered_beforehand_signs_in_and_refreshes(server, authority, monkeypatch, secret):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    authority.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret=secret,
        token_endpoint_auth_method="client_secret_post" if secret else "none",
        redirect_uris=[f"http://localhost:{port}/callback"],
    )
    monkeypatch.setenv("DOCS_SECRET", secret or "")
    oauth = {"clientId": "ours", "clientSecret": "${DOCS_SECRET}", "callbackPort": port}
    put(Path.home() / ".agents/mcp.json", {"mcpServers": {"docs": {"url": authority.resource, "oauth": oauth}}})
    async with headless() as app:
        await app.do("/mcp login docs", "/mcp login docs")
        await browse(app.links[1])
        await reaches(app, "ready")
        authority.access.clear()
        await app.do("/docs:lesson")
    assert (list(authority.clients), authority.refreshes, "s3cret" in notices(app)) == (["ours"], 1, False)


async def test_over_ssh_with_no_keyring_the_address_is_pasted_and_a_private_file_is_used(server, authority, home):
    async with headless() as app:
        authority.denies = True
        await app.do("/mcp login docs")
        await browse(app.links[0])
        await until(lambda: "access_denied" in notices(app))
        authority.denies = False
        await app.do("/mcp login docs", "/mcp login docs")
        stale, last_page = [(await browse(link, follows=False)).headers["location"] for link in app.links[1:]]
        with pytest.raises(UsageError, match="No sign-in is waiting"):
            await app.do(f"/mcp login docs {stale}")
        await app.do(f"/mcp login docs {last_page}")
        await reaches(app, "ready")
        keys = Paths.for_user().keys
        assert (files_with_tokens(home), keys.stat().st_mode & 0o777) == ([keys], 0o600)
        await authority.revoke_token(None)
        await app.do("/docs:lesson")
        assert "sign in again: /mcp login docs" in notices(app)
        await app.do("/mcp logout docs", "/mcp login docs")  # Quitting does not wait for this one.
    assert files_with_tokens(home) == []


@pytest.mark.slow
async def test_a_script_uses_a_sign_in_and_waits_for_neither_a_browser_nor_a_locked_keyring(
    server, authority, monkeypatch, tmp_path
):
    status, out, err = tuffy("-p", "Hello", timeout=40)
    assert (status, out, "/mcp login docs" in err, authority.clients) == (0, "Fine.\n", True, {})
    async with headless() as app:
        await app.do("/mcp login docs")
        await browse(app.links[0])
        await reaches(app, "ready")
    authority.access.clear()
    assert (tuffy("-p", "/docs:lesson", timeout=40)[0], authority.refreshes) == (0, 1)
    Paths.for_user().keys.unlink()
    locked = "import threading, keyring.backends.null as null\nclass Keyring(null.Keyring):\n"
    put(tmp_path / "locked.py", locked + "    def get_password(self, *_): threading.Event().wait()")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "locked.Keyring")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    status, _, err = tuffy("-p", "/docs:lesson", timeout=50)
    assert (status, "Unlock the system keyring" in err) == (1, True)
