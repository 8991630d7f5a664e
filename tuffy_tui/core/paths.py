"""Where Tuffy keeps its files."""

import os
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

from tuffy_tui.text.formatting import encodable

SET_DESCRIPTION = "set.json"  # The one file of a set of documents that holds none of their text.


class Paths(NamedTuple):
    config: Path
    data: Path
    cache: Path

    @classmethod
    def for_user(cls) -> "Paths":
        if home := os.environ.get("TUFFY_HOME"):
            root = Path(home).expanduser().absolute()
            return cls(root, root / "data", root / "cache")
        from platformdirs import PlatformDirs

        folders = PlatformDirs("tuffy", appauthor=False)
        return cls(folders.user_config_path, folders.user_data_path, folders.user_cache_path)

    @property
    def settings(self) -> Path:
        return self.config / "config.toml"

    @property
    def keys(self) -> Path:
        """The API keys. They are not beside config.toml, whose folder people often share."""
        return self.data / "keys.json"

    @property
    def store(self) -> Path:
        return self.data / "sessions.db"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def snapshots(self) -> Path:
        """Saved KV caches of local models, in a folder for each session's id."""
        return self.cache / "snapshots"

    @property
    def outputs(self) -> Path:
        """Tool results that were too long to send whole. Their names start with `output_prefix` of their session."""
        return self.cache / "outputs"

    @property
    def collections(self) -> Path:
        """A folder for each collection of documents, with its index."""
        return self.data / "documents"

    @property
    def indexes(self) -> Path:
        """A folder for each attachment that is too long to send whole, with its index."""
        return self.cache / "documents"

    @property
    def scratch(self) -> Path:
        """The caches of incognito windows, in a folder for each process id."""
        return self.cache / "incognito"

    @property
    def service(self) -> Path:
        """The sockets of the engine's service."""
        return self.cache / "engine"

    @property
    def logs(self) -> Path:
        return self.cache / "logs"


def output_prefix(session: str) -> str:
    """The start of the names of a session's saved outputs. It is a hash, since an imported id may be any text."""
    return f"{zlib.crc32(session.encode(errors='replace')):08x}-"


def open_private(path: Path, flags: int) -> int:
    """Open a file that only its owner can read, creating it and its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_whole(path: Path, data: bytes, mode: int = 0o600, *, creates_folder: bool = True) -> None:
    """Replace a file atomically. A symbolic link to it stays a link. A crash can leave a `.part` file beside it."""
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    if creates_folder:
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.chmod(mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def kind_of(path: Path) -> Literal["file", "folder", ""]:
    """What a user's path points to. Unlike `Path.exists`, it does not raise for a long name or a closed folder."""
    return "file" if os.path.isfile(path) else "folder" if os.path.isdir(path) else ""  # noqa: PTH112, PTH113


def expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path raises for an unknown ~user.


def abbreviated(path: Path | str) -> str:
    """A path as a shell prompt shows it, with `~` for the home folder."""
    try:
        return str("~" / Path(path).relative_to(Path.home()))
    except (ValueError, RuntimeError):
        return str(path)


def shown_path(path: Path, folder: str) -> str:
    """A path relative to the working folder if it is inside, and else abbreviated."""
    inside = next((each for each in (folder, os.path.realpath(folder)) if path.is_relative_to(each)), None)
    return encodable(str(path.relative_to(inside)) if inside else abbreviated(path))
