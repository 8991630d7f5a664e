"""The proxy and the certificates for reaching an address, as the system and the environment set them."""

import os
import ssl
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def client_options(url: str, *, is_here: bool) -> dict[str, Any]:
    """The options of an httpx client for `url`. It may load certificates, so keep it off the UI's thread.

    An address on this machine (`is_here`) gets no proxy, and plain HTTP to it needs no certificates.
    """
    parts = urlsplit(url)
    verify = _ssl_context() if parts.scheme == "https" or not is_here else False
    exempt = {each.strip().rpartition("://")[2].strip("[]/").lower() for each in getproxies().get("no", "").split(",")}
    host = parts.netloc.rpartition("@")[2]
    is_direct = is_here or exempt & {"*", parts.hostname, host} or proxy_bypass(host)
    return {"trust_env": False, "verify": verify, "proxy": None if is_direct else _proxy_for(parts.scheme)}


def httpx_spelling(proxy: str) -> str:
    """A proxy's URL as httpx wants it. Desktops write `socks://`, which httpx does not know."""
    return proxy.replace("socks://", "socks5://", 1)


def _proxy_for(scheme: str) -> str | None:
    proxies = getproxies()
    if not (proxy := proxies.get(scheme) or proxies.get("all")):
        return None
    return httpx_spelling(proxy) if "://" in proxy else f"http://{proxy}"


def _ssl_context() -> ssl.SSLContext:
    import certifi
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(
        os.environ.get("SSL_CERT_FILE") or certifi.where(), os.environ.get("SSL_CERT_DIR") or None
    )
    return context
