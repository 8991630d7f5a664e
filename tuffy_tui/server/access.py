"""Who may use the server: programs on this machine, or those that have its key, and never a web page."""

import re
from ipaddress import ip_address
from secrets import compare_digest
from typing import NamedTuple

from starlette.datastructures import Headers

from tuffy_tui.server.errors import ApiError

KEY_VARIABLE = "TUFFY_API_KEY"
_HOST = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::\d+)?")


def is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False


class Access(NamedTuple):
    """`key` is empty if none is needed. A server that is not `on_loopback` always has one, and answers to any name."""

    key: str
    on_loopback: bool

    def check(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A web page can make its own name point to this machine, and then sends that name here.
        if self.on_loopback and not _names_loopback(host):
            message = "The Host header does not name this machine. Use localhost or 127.0.0.1."
            raise ApiError(403, message, code="host_not_allowed")
        if any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
            message = "Requests from web pages are refused. Call the server from a program, with no Origin header."
            raise ApiError(403, message, code="origin_not_allowed")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and compare_digest(given.strip().encode(), self.key.encode())
        if self.key and not is_right:
            message = f"The API key is missing or wrong. Send the server's {KEY_VARIABLE} as a bearer token."
            raise ApiError(401, message, code="invalid_api_key", headers={"www-authenticate": "Bearer"})


def _names_loopback(host: str) -> bool:
    parts = _HOST.fullmatch(host)
    name = (parts["bracketed"] or parts["plain"]) if parts else ""
    return name == "localhost" or is_loopback(name)
