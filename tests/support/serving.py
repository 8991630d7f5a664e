"""`tuffy serve`, in the test's own loop or as a process, always on a free port of loopback."""

import asyncio
import re
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.support.terminal import TUFFY
from tuffy_tui.app.served_models import ServedModels
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.server.access import Access
from tuffy_tui.server.run import Server, listen

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Get the current weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


def local(name, file, context=2048, more=""):
    return f"[models.{name}]\nmodel = '{file}'\nthreads = 1\ncontext = {context}\n{more}\n"


def said(text, role="user", **more):
    return {"role": role, "content": text, **more}


@asynccontextmanager
async def serving(key="", *, on_loopback=True):
    """Gives the SDK's client, which checks each response against its types, a plain one, and the log."""
    import openai

    log = []
    with listen("127.0.0.1", 0, key) as listener:
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}/v1"
        async with ServedModels.opened(LaunchOptions(Path.cwd()), lambda _: None) as models:
            server = Server(models, Access(key, on_loopback), log.append)
            running = asyncio.create_task(server.serve([listener]))
            direct = openai.DefaultAsyncHttpxClient(trust_env=False, verify=False)
            options = {"max_retries": 0, "http_client": direct, "_strict_response_validation": True}
            try:
                async with (
                    openai.AsyncOpenAI(base_url=url, api_key=key or "none", **options) as sdk,
                    httpx.AsyncClient(base_url=url, trust_env=False, verify=False, timeout=120) as http,
                ):
                    yield SimpleNamespace(url=url, port=port, sdk=sdk, http=http, log=log)
            finally:
                server.should_exit = True
                await running


@contextmanager
def serve_process(*flags):
    with subprocess.Popen([*TUFFY, "serve", "--port", "0", *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            while not (found := re.search(r"Serving at (\S+/v1)", "".join(lines))):
                lines.append(process.stderr.readline())
                assert lines[-1], "".join(lines)
            process.url, process.greeting = found[1], "".join(lines)
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(20)
            finally:
                process.kill()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
