"""Proxies, certificates and streams that never end, against servers on loopback."""

import json
import shutil
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import count, repeat

import pytest

from tuffy_tui import AgentSession


class Chat(BaseHTTPRequestHandler):
    def texts(self):
        return ["Hello"]

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            for text in self.texts():
                self.wfile.write(f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n".encode())
                time.sleep(0 if text else 0.02)
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


class Socks(Chat):
    """It answers the request itself, so that the host's name is never looked up."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(self.rfile.read(5)[4] + 2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


@contextmanager
def serving(handler, tls=None):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.fixture
def ask(configure, monkeypatch):
    for name in ("no_proxy", "all_proxy", "http_proxy", "https_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    async def ask(address, *lines):
        configure(
            "max_retries = 0", "[models.m]", 'model = "m"', f'base_url = "{address}/v1"', "context = 1024", *lines
        )
        async with await AgentSession.open("m") as session:
            return [event async for event in session.send("Hi")][-1]

    return ask


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
async def test_a_socks_proxy_is_used(ask, monkeypatch, scheme):
    with serving(Socks) as port:
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{port}/")
        assert (await ask("http://far.invalid")).text == "Hello"


async def test_a_proxy_that_does_not_apply_is_no_hindrance(ask, monkeypatch):
    with serving(Chat) as port:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{port}")
        monkeypatch.setenv("all_proxy", f"socks4://127.0.0.1:{port}")
        assert (await ask("http://far.invalid")).text == "Hello"


@pytest.mark.skipif(not shutil.which("openssl"), reason="It needs openssl to make a certificate.")
async def test_a_certificate_on_this_computer_is_refused_until_ssl_cert_file_names_it(ask, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    names = ("-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1")
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("cert", "key")
    with serving(Chat, tls) as port:
        assert "SSL_CERT_FILE" in (await ask(f"https://127.0.0.1:{port}")).remedy
        monkeypatch.setenv("SSL_CERT_FILE", "cert")
        assert (await ask(f"https://127.0.0.1:{port}")).text == "Hello"


async def test_empty_deltas_do_not_keep_a_request_alive(ask, monkeypatch):
    monkeypatch.setattr(Chat, "texts", lambda _: repeat(""))
    with serving(Chat) as port:
        assert "first_token_timeout" in (await ask(f"http://127.0.0.1:{port}", "first_token_timeout = 1")).error


async def test_a_reply_without_end_is_stopped_and_kept(ask, monkeypatch):
    monkeypatch.setattr(Chat, "texts", lambda _: (f"word{number} " for number in count()))
    with serving(Chat) as port:
        result = await ask(f"http://127.0.0.1:{port}")
    assert (result.stop_reason, result.text[:6], len(result.text) < 20_000) == ("window", "word0 ", True)
