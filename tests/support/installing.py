"""Stand-ins for what the install scripts fetch: the maker's wheel indexes, and llama-cpp-python's source."""

import hashlib
import io
import sysconfig
import tarfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from tests.support.server import Loopback

INSTALLED = distribution("llama-cpp-python")
VERSION = INSTALLED.version
PLATFORM = sysconfig.get_platform().replace("-", "_").replace(".", "_")
WHEEL_NAME = f"llama_cpp_python-{VERSION}-py3-none-{PLATFORM}.whl"
METADATA = f"Metadata-Version: 2.1\nName: llama_cpp_python\nVersion: {VERSION}\n"
_BACKEND = """
import os, shutil, time
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(info := os.path.join(folder, "llama_cpp_python-{version}.dist-info"))
    shutil.copy("PKG-INFO", os.path.join(info, "METADATA"))
    return os.path.basename(info)
def build_wheel(folder, config_settings=None, metadata_directory=None):
    print("[1/4] c++ -c ggml.cpp", flush=True)
    {work}
    return os.path.basename(shutil.copy({wheel!r}, folder))
"""


def make_wheel(folder: Path, program: str | None = None) -> Path:
    """A wheel of the installed llama-cpp-python, or of a package that only runs `program`."""
    folder.mkdir(parents=True, exist_ok=True)
    info, package = f"llama_cpp_python-{VERSION}.dist-info", Path(INSTALLED.locate_file("llama_cpp"))
    with zipfile.ZipFile(folder / WHEEL_NAME, "w") as wheel:
        if program is None:
            for file in (*package.glob("*.py"), *package.glob("lib/*")):
                wheel.write(file, file.relative_to(package.parent))
        else:
            wheel.writestr("llama_cpp/__init__.py", program)
        wheel.writestr(f"{info}/METADATA", METADATA)
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{PLATFORM}\n")
        wheel.writestr(f"{info}/RECORD", "")
    return folder / WHEEL_NAME


def stand_in_source(folder: Path, wheel: Path, work: str = "pass") -> dict[str, str]:
    """The variables that give pip a source release whose build runs the line `work`, and then hands over `wheel`."""
    files = {
        "PKG-INFO": METADATA,
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": _BACKEND.format(version=VERSION, work=work, wheel=str(wheel)),
    }
    with tarfile.open(source := folder / f"llama_cpp_python-{VERSION}.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"llama_cpp_python-{VERSION}/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    (folder / "source.txt").write_text(f"llama-cpp-python @ {source.as_uri()}\n")
    return {"PIP_CONSTRAINT": str(folder / "source.txt")}


class WheelIndexes(Loopback):
    """Laid out as the maker's are. `files` has each index's, by name. One in `garbled` is sent with a byte changed."""

    def __init__(self):
        self.files = {}
        self.garbled = set()
        self.asked = []

    def handle(self, request):
        self.asked.append(request.path)
        _, index, *rest = request.path.split("/")
        if index not in self.files:
            return self.respond(request, 404)
        if rest == ["llama-cpp-python", ""]:
            digests = {name: hashlib.sha256(data).hexdigest() for name, data in self.files[index].items()}
            links = (f'<a href="{self.root}/{index}/{name}#sha256={digests[name]}">{name}</a><br>' for name in digests)
            return self.respond(request, 200, f"<html><body>{''.join(links)}</body></html>".encode())
        data = self.files[index][rest[0]]
        return self.respond(request, 200, b"?" + data[1:] if index in self.garbled else data)
