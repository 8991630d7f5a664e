"""Works out a remote model's address, and which API key may be sent there. It reads only the environment."""

import os
import re
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from tuffy_tui.config.known_services import SERVICES, Service, service_of_provider
from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import UsageError

_OPERATION = re.compile(r"/(chat/completions|responses|messages|models|api/chat|api/tags)$")
_VERSION = re.compile(r"/v\d+[a-z0-9]*$")
_OLLAMA_PORT = 11434


class Endpoint(NamedTuple):
    """A server that serves models."""

    provider: str
    service: Service | None  # Which service's conventions it follows, if that is known.
    bases: tuple[str, ...]  # The base URLs to try, likeliest first.
    host: str  # For display, without any password.
    is_here: bool  # Whether it is on this machine.
    key_names: tuple[str, ...]
    needs_key: bool

    @property
    def place(self) -> str:
        """The address in a normal form: the same however it was typed, and free of secrets."""
        return self.host + _VERSION.sub("", urlsplit(self.bases[0]).path)

    @property
    def title(self) -> str:
        return self.service.title if self.service else self.host


def endpoint_of(preset: Preset) -> Endpoint:
    usual = SERVICES[preset.service] if preset.service else service_of_provider(preset.provider)
    moved = os.environ.get(usual.url_variable, "").strip()
    chosen = preset.base_url or moved
    urls = [_parsed(address, usual, not preset.base_url) for address in ([chosen] if chosen else usual.addresses)]
    owner = service_at(urls[0].hostname or "")
    # OPENAI_BASE_URL usually names some other server that speaks OpenAI's protocol.
    is_named = preset.service or usual.id != "openai"
    # A service's usual key goes to no address that a preset names, unless that preset asks for it.
    keyed = owner if preset.base_url else usual
    key_names = (preset.api_key_env,) if preset.api_key_env else keyed.key_variables if keyed else ()
    return Endpoint(
        preset.provider,
        owner or (usual if is_named else None),
        tuple(base for url in urls for base in _bases(url, preset.provider)),
        urls[0].netloc.rpartition("@")[2].lower(),
        _is_loopback(urls[0].hostname or ""),
        key_names,
        needs_key=bool(preset.api_key_env or owner),
    )


def service_at(hostname: str) -> Service | None:
    clouds = (service for service in SERVICES.values() if service.is_cloud)
    return next((service for service in clouds if urlsplit(service.addresses[0]).hostname == hostname), None)


def preset_at(service: Service, model: str) -> Preset:
    """A preset for a model at a service's usual address, or at the one in its environment variable."""
    if service.id == "openai" and not endpoint_of(Preset(model, model, service.provider)).service:
        return Preset(model, model, "openai-chat")  # Few other servers have Responses.
    return Preset(model, model, service.provider, service.id)


def _parsed(address: str, service: Service, is_from_variable: bool) -> SplitResult:
    is_bare = "://" not in address
    try:
        url = urlsplit(f"http://{address}" if is_bare else address)
        # OLLAMA_HOST is also where Ollama listens, so it can be as short as 0.0.0.0 or :8000.
        if service.id == "ollama" and (is_bare or url.hostname in ("0.0.0.0", "::")):
            host = "127.0.0.1" if url.hostname in (None, "0.0.0.0", "::") else url.hostname or ""
            url = url._replace(netloc=f"{f'[{host}]' if ':' in host else host}:{url.port or _OLLAMA_PORT}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", address):
            return url
    except ValueError:
        pass
    source = service.url_variable if is_from_variable else "base_url"
    raise UsageError(f"{source} is not the address of a server.", "It should look like http://127.0.0.1:8000/v1.")


def _bases(url: SplitResult, provider: str) -> list[str]:
    """The base URLs that `url` may mean. People type it with or without the version, or paste an operation's path."""
    path = _OPERATION.sub("", url.path.rstrip("/"))
    bare = _VERSION.sub("", path)
    if provider == "ollama":
        paths = [bare.removesuffix("/api")]
    elif provider == "anthropic":
        paths = [f"{bare}/v1"]
    elif provider == "gemini":
        paths = [path if path.endswith("alpha") else f"{bare}/v1beta"]
    else:
        paths = [path, bare] if path != bare else [path, f"{path}/v1"] if path else ["/v1", ""]
    return [url._replace(path=each, fragment="").geturl() for each in paths]


def _is_loopback(hostname: str) -> bool:
    try:
        address = ip_address(hostname)
    except ValueError:
        return hostname == "localhost"
    return address.is_loopback or address.is_unspecified
