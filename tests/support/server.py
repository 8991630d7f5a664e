"""A scripted OpenAI Chat server on loopback."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tuffy_tui.config.known_services import SERVICES


@dataclass
class Say:
    """One response. `hold` keeps it open after its text until `release` is set."""

    text: str | list[str] = "Fine."
    reasoning: str = ""
    finish: str | None = "stop"
    usage: bool = True
    hold: bool = False
    per_second: float = 0
    status: int = 200
    raw: bytes | None = None
    release: threading.Event = field(default_factory=threading.Event)
    last_sent_at: float | None = None


class Loopback:
    """Serves `self.handle(request)` on a free port for as long as it is entered."""

    def __enter__(self):
        serve = self.handle

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_GET(self):
                with suppress(ConnectionError):
                    serve(self)

            do_POST = do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @staticmethod
    def respond(request, status, body=b"", **headers):
        request.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                request.send_header(name.replace("_", "-"), str(value))
        request.end_headers()
        if request.command != "HEAD":
            request.wfile.write(body)


class ChatServer(Loopback):
    def __init__(self):
        self.script = deque()
        self.summaries = deque()
        self.requests = []
        self.headers = []
        self.pages = {}

    @property
    def url(self):
        return f"{self.root}/v1"

    def will(self, *responses):
        self.script.extend(Say(each) if isinstance(each, str) else each for each in responses)

    def sent(self, number=-1):
        return [message["content"] for message in self.requests[number]["messages"]]

    def handle(self, request):
        if request.command != "POST":
            page = self.pages.get(request.path)
            return self.respond(request, 200 if page else 404, json.dumps(page).encode())
        if not (sent := request.rfile.read(int(request.headers["Content-Length"]))):
            return None  # It was cancelled after the headers.
        self.requests.append(body := json.loads(sent))
        self.headers.append(request.headers)
        if "Write only the summary" in body["messages"][-1]["content"]:
            say = self.summaries.popleft() if self.summaries else Say("- They talked.")
        else:
            say = self.script.popleft() if self.script else Say()
        if say.raw is not None:
            return self.respond(request, say.status, say.raw)
        self.respond(request, 200, Content_Type="text/event-stream", Content_Length=None)
        return self._stream(request, say, body)

    def _stream(self, request, say, body):
        def send(event):
            request.wfile.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())

        pieces = say.text if isinstance(say.text, list) else [say.text[i : i + 4] for i in range(0, len(say.text), 4)]
        if say.reasoning:
            send({"choices": [{"delta": {"reasoning_content": say.reasoning}}]})
        started = time.monotonic()
        for number, piece in enumerate(pieces):
            if say.per_second:
                time.sleep(max(0, started + number / say.per_second - time.monotonic()))
            send({"choices": [{"index": 0, "delta": {"content": piece}, "finish_reason": None}]})
        say.last_sent_at = time.monotonic()
        if say.hold:
            say.release.wait(60)
        if say.finish:
            send({"choices": [{"delta": {}, "finish_reason": say.finish}]})
            if say.usage:
                read = sum(len(message["content"]) // 4 + 4 for message in body["messages"])
                send({"choices": [], "usage": {"prompt_tokens": read, "completion_tokens": len(pieces)}})
            request.wfile.write(b"data: [DONE]\n\n")


def preset(name, server, /, context=4096, **more):
    values = {"provider": "openai-chat", "model": name, "base_url": server.url, "context": context, **more}
    return f"[models.{name}]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in values.items() if value is not None
    )


def sealed_off():
    """Variables that keep the app from the keys, the keyring and the servers of whoever runs it.

    The engine's service also exits with its last client, so that nothing is left running.
    """
    names = [name for service in SERVICES.values() for name in (service.url_variable, *service.key_variables)]
    return dict.fromkeys(names, "") | {
        "TUFFY_KEEP_LOADED": "0",
        "TUFFY_PROBE": "0",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    }
