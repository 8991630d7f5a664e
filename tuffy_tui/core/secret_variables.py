"""Which environment variables hold secrets, judged by their names and by the form of their values."""

import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:KEYS?\d*|PW|PASS|PAT|AUTH|DSN|COOKIES?|JWT|WEBHOOK|CREDS|CONNECTION_?STRING)(?:_|$)"
    r"|(?:^|_)(?:SK|SALT|BEARER|AUTHORIZATION|MNEMONIC|(?:SSH|DB|SQL|SMTP|MAIL|FTP|ADMIN|ROOT)PASS|OTLP_\w*HEADERS)(?:_|$)"
    r"|(?:TOKEN|(?:API|AI|SECRET|PRIVATE|ACCESS|ACCOUNT)KEY|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|$|\d)|._PWD$|^(?:OP|BW)_SESSION"
)
# These say where a secret is, or are settings that a program cannot do without.
_PLAIN_NAME = re.compile(r"(?i)_(?:FILE|PATH|DIR|SOCK|BACKEND)$|^GIT_CONFIG_KEY_|_PROXY$")
_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|https?://[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY|(?i:\bpassword=)")


def secret_variables_in(environment: Mapping[str, str]) -> set[str]:
    names = {name for name, value in environment.items() if _is_secret(name, value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in names):  # Git refuses to start with one missing.
        names.add("GIT_CONFIG_COUNT")
    return names


def _is_secret(name: str, value: str) -> bool:
    is_marked = _SECRET_NAME.search(name) or _SECRET_VALUE.search(value)
    return bool(is_marked) and not _PLAIN_NAME.search(name) and not (os.path.isabs(value) and os.path.lexists(value))  # noqa: PTH117
