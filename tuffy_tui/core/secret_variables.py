"""Which environment variables hold secrets, judged by their names and by the form of their values."""

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:KEYS?|PASS|PAT|AUTH|DSN|COOKIES?|JWT|WEBHOOK|CREDS|CONNECTION_?STRING|ACCOUNTKEY)(?:_|$)"
    r"|(?:TOKEN|APIKEY|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|$|\d)|._PWD$|^(?:OP|BW)_SESSION"
)
# These say where a secret is, or are settings that a program cannot do without.
_PLAIN_NAME = re.compile(r"(?i)_(?:FILE|PATH|DIR|SOCK|BACKEND)$|^GIT_CONFIG_KEY_|_PROXY$")
_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY|(?i:\bpassword=)")


def secret_variables_in(environment: Mapping[str, str]) -> set[str]:
    return {
        name
        for name, value in environment.items()
        if (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)) and not _PLAIN_NAME.search(name)
    }
