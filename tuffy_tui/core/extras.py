"""Optional dependencies: whether they are installed, and the command that installs them."""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from tuffy_tui.core.errors import ProviderError, UsageError


def has_modules(*modules: str) -> bool:
    return all(map(find_spec, modules))


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise unless the modules are installed. `purpose` starts a sentence, as "Dictation" does. It blocks."""
    if not has_modules(*modules):
        raise UsageError(f"{purpose} needs Tuffy's {extra} extra.", f"Add it with: {install_command(extra)}")


def install_command(extra: str) -> str:
    """The command that adds an extra. It names the packages, since Tuffy may be from a clone, wheel or URL."""
    from importlib.metadata import requires

    marked = (re.fullmatch(rf"""(.*?) *; extra == ['"]{extra}['"]""", need) for need in requires("tuffy-tui") or ())
    packages = [match[1] for match in marked if match]
    return command_line([*_installer(), *packages])


def _installer() -> list[str]:
    home = Path(sys.prefix)
    if (home / "pipx_metadata.json").exists():  # What pipx injects outlasts a reinstall.
        return ["pipx", "inject", home.name]
    if has_modules("pip"):
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]


def command_line(words: list[str]) -> str:
    if sys.platform == "win32":  # `subprocess.list2cmdline` would leave a range's > to the shell.
        return " ".join(f'"{word}"' if re.search(r"[\s<>,;&|^()]", word) else word for word in words)
    return shlex.join(words)


def require_llama_cpp() -> None:
    if find_spec("llama_cpp") is None:
        raise ProviderError(
            "Local models need llama.cpp, which is not installed.",
            "Install it with TUFFY_LOCAL=1 scripts/run, or add a server to config.toml.",
        )
