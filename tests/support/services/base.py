"""What all fake services do alike: record, authorize, follow the script, stream and break."""

import base64
import json
import os
import socket
import struct
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from ..server import Loopback
from .rules import Overflow, Refused, require, size, tokens
from .script import Answer, Fail, Model, as_text

FAULT = object()
PROXY_PAGES = {"html": (502, "Bad Gateway"), "payload": (413, "Request Entity Too Large")}
# OpenAI's wording, which also stands in where a service has no such failure of its own.
FAILS = {
    "rate_limit": Refused(
        "Rate limit reached on requests per min (RPM): Limit 3, Used 3, Requested 1.",
        429,
        type="requests",
        code="rate_limit_exceeded",
    ),
    "overloaded": Refused("The engine is currently overloaded, please try again later.", 503, type="server_error"),
    "server": Refused("The server had an error while processing your request.", 500, type="server_error"),
    "quota": Refused(
        "You exceeded your current quota, please check your plan and billing details.",
        429,
        type="insufficient_quota",
        code="insufficient_quota",
    ),
    "too_large_per_minute": Refused(
        "Request too large for this model on tokens per min (TPM): Limit 6000, Requested 9000.",
        429,
        type="tokens",
        code="rate_limit_exceeded",
    ),
    "signature": Refused("The encrypted content could not be verified.", code="invalid_encrypted_content"),
}


class Usage(NamedTuple):
    input: int
    cached: int
    cache_write: int
    output: int


@dataclass
class Turn:
    """One generation request. `messages` holds a list of heard tuples for each message."""

    path: str
    query: dict
    headers: object
    body: dict
    messages: list = field(default_factory=list)
    model: Model | None = None
    input: int = 0


class Service(Loopback):
    """A protocol adds `generates`, `page`, `hear`, `check`, `fit`, `events`, `error` and `unknown_model`."""

    base = ""
    fails = ()
    embedder = True
    content_type = "text/event-stream; charset=utf-8"

    def __init__(self, name, key, window):
        self.name, self.key, self.window = name, key, window
        self.model = "thinker"
        self.models = [Model("thinker"), Model("plain", False, False, False)]
        if self.embedder:
            self.models.append(Model("text-embedding", False, False, False, embeds=True))
        self.requests, self.headers, self.gets = [], [], []
        self.refusals, self.overflows, self.issued = [], [], []
        self.truncations = 0
        self.last_usage = self._advertised = self._previous = None
        self.script, self.turns, self._answers, self._signed = deque(), [], [], {}
        self._lock = threading.Lock()

    def __exit__(self, *_):
        for answer in self._answers:
            answer.release.set()
        super().__exit__()

    @property
    def url(self):
        return self.root + self.base

    @property
    def advertised(self):
        return self._advertised or self.window

    @advertised.setter
    def advertised(self, window):
        self._advertised = window

    def will(self, *steps):
        self.script.extend(Answer(step) if isinstance(step, str) else step for step in steps)

    def heard(self, n=-1):
        return [item for message in self.turns[n].messages for item in message]

    def handle(self, request):
        url = urlsplit(request.path)
        raw = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        try:
            body = json.loads(raw or "{}")
        except ValueError:
            body = None
        turn = Turn(unquote(url.path), dict(parse_qsl(url.query)), request.headers, body)
        generates = request.command == "POST" and self.generates(turn.path)
        try:
            with self._lock:
                step = self._accept(turn) if generates else self._look_up(turn, request.command)
        except Overflow as overflow:
            self.overflows.append(overflow.message)
            return self.overflowed(request, turn, overflow)
        except Refused as refused:
            # Asking for a page that is not there is how a client tells servers apart.
            if generates or refused.status != 404:
                self.refusals.append(refused.message)
            return self.refuse(request, refused)
        if isinstance(step, Answer):
            return self.stream(request, self.events(turn, step), step)
        if not isinstance(step, Fail):
            return self.respond(request, 200, as_text(step).encode(), Content_Type="application/json")
        if step.kind in PROXY_PAGES:
            status, title = PROXY_PAGES[step.kind]
            page = f"<html>\r\n<head><title>{status} {title}</title></head>\r\n<body>nginx</body>\r\n</html>\r\n"
            return self.respond(request, status, page.encode(), Content_Type="text/html")
        return self.refuse(request, self.failure(step.kind), step.retry_after)

    def _look_up(self, turn, method):
        self.gets.append(turn.path)
        page = self.page(f"{method} {turn.path}", turn)
        require(page is not None, f"Not Found: {method} {turn.path}", 404)
        return page

    def _accept(self, turn):
        self.requests.append(turn.body)
        self.headers.append(turn.headers)
        self.turns.append(turn)
        self.authorize(turn)
        require(isinstance(turn.body, dict), "We could not parse the JSON body of your request.")
        try:
            turn.messages = self.hear(turn)
            turn.model = self.find(self.model_name(turn))
            self.check(turn)
            turn.input = tokens(turn.messages)
            self.fit(turn)
        except (LookupError, TypeError, AttributeError) as error:
            raise Refused(f"Malformed request: {error!r}") from error
        step = self.script.popleft() if self.script else Answer()
        if isinstance(step, Answer):
            self._answers.append(step)
        return step

    def authorize(self, turn):
        if self.key and turn.headers.get("Authorization") != f"Bearer {self.key}":
            raise self.failure("key")

    def model_name(self, turn):
        return turn.body["model"]

    def find(self, name):
        for model in self.models:
            if model.name == name:
                return model
        raise self.unknown_model(name)

    def failure(self, kind):
        return self.fails[kind] if kind in self.fails else FAILS[kind]

    def refuse(self, request, refused, retry_after=None):
        body = as_text(self.error(refused)).encode()
        self.respond(request, refused.status, body, Content_Type="application/json", Retry_After=retry_after)

    def overflowed(self, request, turn, overflow):
        self.refuse(request, overflow)

    def sign(self, turn, subject):
        blob = base64.b64encode(os.urandom(47)).decode()
        self.issued.append(blob)
        self._signed[blob] = (turn.model.name, subject)
        return blob

    def verify(self, turn, blob, subject):
        if self._signed.get(blob) != (turn.model.name, subject):
            raise self.failure("signature")

    def cached(self, turn):
        """The tokens of the messages that this request shares with the one before it."""
        before, self._previous = self._previous, turn
        if not before or (before.model, before.body.get("tools")) != (turn.model, turn.body.get("tools")):
            return 0
        pairs = takewhile(lambda pair: pair[0] == pair[1], zip(before.messages, turn.messages, strict=False))
        return min(turn.input, tokens(message for message, _ in pairs))

    def report(self, turn, answer, reasoning, cached=0, written=0):
        """Returns the usage and the part of its output that was reasoning."""
        said = size(answer.text, *(value for call in answer.calls for value in call)) + 1
        self.last_usage = Usage(turn.input, cached, written, said + size(reasoning))
        return self.last_usage, size(reasoning)

    def frame(self, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {as_text(event)}\n\n"

    def stream_error(self, last):
        return [self.error(self.failure("overloaded"))]

    def stream(self, request, events, answer):
        def encoded(event):
            return event if isinstance(event, bytes) else self.frame(event).encode(errors="backslashreplace")

        self.respond(request, 200, Content_Type=self.content_type, Content_Length=None)
        write, last = request.wfile.write, {}
        for event in events:
            if event is not FAULT:
                write(encoded(event))
                last = event if isinstance(event, dict) else last
            elif answer.fault == "stall":
                answer.release.wait(60)
            elif answer.fault == "garbage":
                write(encoded("<not json>"))
            elif answer.fault == "half":
                write(encoded(last)[:-8])
                return
            elif answer.fault == "error":
                write(b"".join(map(encoded, self.stream_error(last))))
                return
            elif answer.fault == "reset":
                time.sleep(0.05)  # A reset may discard what the client has not read yet.
                request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                os.close(request.connection.detach())  # The server's own close would send a FIN first.
                return
            elif answer.fault:
                assert answer.fault == "cut", answer.fault
                return
