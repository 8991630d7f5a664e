"""Optional packages: whether they are here, and the command that adds them to this very installation."""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec

from tuffy_tui.core.errors import UsageError


def has_modules(*modules: str) -> bool:
    return all(map(find_spec, modules))


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """`purpose` starts a sentence, as in "Dictation". It looks at the disk, and so blocks."""
    if not has_modules(*modules):
        raise UsageError(f"{purpose} needs Tuffy's {extra} extra.", f"Add it with: {install_command(extra)}")


def install_command(extra: str) -> str:
    """It names the packages themselves, since Tuffy may have come from a clone, a wheel or a URL."""
    from importlib.metadata import requires

    marked = (re.fullmatch(rf"""(.*?) *; extra == ['"]{extra}['"]""", need) for need in requires("tuffy-tui") or ())
    packages = [match[1] for match in marked if match]
    installer = [sys.executable, "-m", "pip", "install"]
    if not has_modules("pip"):  # As under `uv tool` and pipx.
        is_pipx = "pipx" in sys.prefix.split(os.sep)  # noqa: PTH206
        installer = ["pipx", "inject", "tuffy-tui"] if is_pipx else ["uv", "pip", "install", "--python", sys.executable]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*installer, *packages])
