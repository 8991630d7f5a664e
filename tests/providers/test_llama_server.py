"""A real llama-server. Opt in by setting TUFFY_TEST_LLAMA_SERVER to the program's path."""

import os
import socket
import subprocess
import time
from types import SimpleNamespace

import httpx
import pytest

from tests.support.remote import chatting
from tests.support.server import preset
from tests.support.sessions import events_of, only, result_of
from tuffy_tui import Compacted, Notice

PROGRAM = os.environ.get("TUFFY_TEST_LLAMA_SERVER")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="TUFFY_TEST_LLAMA_SERVER does not name a llama-server")


@pytest.fixture(scope="module")
def llama(small_model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PROGRAM, "-m", small_model, "-c", "1024", "-np", "1", "-t", "2", "--port", str(port), "--jinja"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_up(root := f"http://127.0.0.1:{port}"):
                assert process.poll() is None
                time.sleep(0.1)
            yield SimpleNamespace(url=root)
        finally:
            process.kill()


def is_up(root):
    try:
        return httpx.get(f"{root}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


async def test_it_is_found_and_answers_from_its_cache(llama, monkeypatch):
    monkeypatch.setenv("TUFFY_PROBE", "1")
    for variable in ("OLLAMA_HOST", "LMSTUDIO_BASE_URL", "LLAMA_SERVER_BASE_URL"):
        monkeypatch.setenv(variable, llama.url)
    async with chatting(temperature=0, max_tokens=20) as session:
        first, second = await result_of(session, "What is the capital of France?"), await result_of(session, "Thanks")
        assert session.status().context.window == 1024
        assert [source.title for source in session.services.remote_models.sources] == ["llama-server"]
    assert ("Paris" in first.text, first.usage.estimated, first.cost_usd) == (True, False, 0)
    assert second.usage.cached_tokens >= first.usage.input_tokens


async def test_it_overflows_and_the_chat_goes_on(llama, configure):
    """Digits are a token each, so the estimate is far too low, and the server is the first to know."""
    configure(preset("llama", llama, None))
    async with chatting(temperature=0, max_tokens=10) as session:
        await result_of(session, "The river runs past the old mill and on to the sea. " * 40)
        events = await events_of(session, "Add these: " + "1 2 3 4 5 " * 55)
    assert "too long. Its window is 1,024 tokens" in only(Notice, events)[0].text
    assert (len(only(Compacted, events)), bool(events[-1].text), events[-1].outcome != "failed") == (1, True, True)
