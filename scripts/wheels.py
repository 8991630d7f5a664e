"""Finds and downloads a wheel from the indexes of llama-cpp-python's maker.

It does not go through pip, whose configuration can add other indexes, allow a build from source or wait for minutes.
"""

import hashlib
import os
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx
import lxml.etree
import truststore
from environment import ENGINE_VERSION
from packaging.tags import sys_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

_CHOSEN = os.environ.get("TUFFY_WHEELS") or "https://abetlen.github.io/llama-cpp-python/whl"
INDEXES = "" if _CHOSEN == "0" else _CHOSEN.rstrip("/")
SECONDS_FOR_AN_INDEX = 5
SECONDS_OF_SILENCE = 20
_FAILURES = (httpx.HTTPError, httpx.InvalidURL, ValueError)


class NoWheelError(Exception):
    """An index has no wheel that can be used here."""


class UnreachableError(NoWheelError):
    """An index's host does not answer."""


def _client() -> httpx.Client:
    trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(verify=trust, follow_redirects=True, timeout=SECONDS_OF_SILENCE)


def _page(url: str) -> httpx.Response:
    """Fetch a page in a thread that can be abandoned, since no timeout covers looking up a name."""
    answer: Future[httpx.Response] = Future()

    def fetch() -> None:
        try:
            with _client() as client:
                answer.set_result(client.get(url))
        except _FAILURES as error:
            answer.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        return answer.result(SECONDS_FOR_AN_INDEX)
    except (*_FAILURES, TimeoutError) as error:
        raise UnreachableError(f"{url} cannot be reached ({str(error) or 'no answer'})") from error


def _file_name(link: str) -> str:
    return unquote(urlsplit(link).path).rpartition("/")[2]


def find(index: str) -> str:
    """The link to the pinned version's wheel that best suits this system. Its tags say which C library it needs."""
    page = _page(f"{INDEXES}/{index}/llama-cpp-python/")
    if not page.is_success:
        raise NoWheelError(f"its index answers HTTP {page.status_code}")
    document, links = lxml.etree.HTML(page.content), {}
    for href in () if document is None else document.xpath("//a/@href"):
        try:
            name, version, _, tags = parse_wheel_filename(_file_name(href))
        except (InvalidWheelFilename, ValueError):
            continue
        if (name, str(version)) == ("llama-cpp-python", ENGINE_VERSION):
            links |= dict.fromkeys(tags, urljoin(str(page.url), href))
    if not (link := next((links[tag] for tag in sys_tags() if tag in links), None)):
        raise NoWheelError(f"there is none of version {ENGINE_VERSION} for this system")
    return link


def download(link: str, folder: Path, on_progress: Callable[[int, int], None]) -> Path:
    """Download a wheel, and check it against the SHA-256 in its link, if that has one."""
    path, digest = folder / _file_name(link), hashlib.sha256()
    try:
        with _client() as client, client.stream("GET", link) as response, path.open("wb") as file:
            if not response.is_success:
                raise NoWheelError(f"its download answers HTTP {response.status_code}")
            for block in response.iter_bytes(2**20):
                file.write(block)
                digest.update(block)
                on_progress(response.num_bytes_downloaded, int(response.headers.get("Content-Length", 0)))
    except _FAILURES as error:
        raise NoWheelError(f"its download failed ({error})") from error
    kind, _, expected = urlsplit(link).fragment.partition("=")
    if kind == "sha256" and digest.hexdigest() != expected.lower():
        raise NoWheelError("it does not match its checksum")
    return path
