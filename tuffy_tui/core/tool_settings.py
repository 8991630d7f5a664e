"""The `[tools]` table of config.toml, and the permission modes."""

from typing import Literal, NamedTuple, get_args

Mode = Literal["ask", "read-only", "auto-edit", "allow-all"]
MODES: tuple[Mode, ...] = get_args(Mode)


class ToolSettings(NamedTuple):
    """`shell_timeout` is in seconds, `max_output` in characters and `max_file_size` in bytes."""

    disabled: tuple[str, ...] = ()
    shell_timeout: float = 120
    max_output: int = 20_000
    max_file_size: int = 5_000_000
    shell_allow: tuple[str, ...] = ()
    shell_deny: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    confirm_destructive: bool = True
    sandbox: bool = False
    search_url: str | None = None


def narrowest(*modes: Mode) -> Mode:
    return min(modes, key=("read-only", "ask", "auto-edit", "allow-all").index)
