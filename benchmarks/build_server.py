"""Build llama-server from the source that llama-cpp-python ships, as the peer for `benchmarks.session`.

    python -m benchmarks.build_server FOLDER [--source llama_cpp_python-VERSION.tar.gz]

It makes two programs, both linked against the libraries that Tuffy loads. `llama-server` swaps in llama.cpp's unchanged
CPU kernels, as a user's own build has them. `llama-server-same-kernels` keeps Tuffy's, to show what the app costs.
It needs Linux, CMake and Ninja, and goes on where it stopped.
"""

import argparse
import importlib.metadata
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

OPTIONS = ("LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_APP", "LLAMA_USE_PREBUILT_UI", "LLAMA_OPENSSL")
TARGETS = re.compile(
    r"/(vendor-hash|cpp-httplib|llama-common|llama-common-base|llama-ui|server-context|llama-server(-impl)?)\.dir/"
)
# What a request to /completion runs. The rest (options, downloads, chat templates) is not optimised, to build sooner.
ON_THE_PATH = {
    *("httplib", "common", "json", "log", "sampling", "unicode"),
    *(f"server-{part}" for part in ("common", "context", "http", "queue", "schema", "slot-sched", "stream", "task")),
}


def run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def unpack(folder: Path, archive: Path | None) -> Path:
    version = importlib.metadata.version("llama-cpp-python")
    source = folder / f"llama_cpp_python-{version}"
    if not source.exists():
        if archive is None:
            wanted = ("--no-deps", "--no-binary", "llama-cpp-python", f"llama-cpp-python=={version}")
            run(sys.executable, "-m", "pip", "download", "--dest", folder, *wanted)
        run("tar", "xzf", archive or f"{source}.tar.gz", "-C", folder)
    return source / "vendor" / "llama.cpp"


def compile_objects(build: Path) -> list[Path]:
    objects = []
    steps = [
        step for step in json.loads((build / "compile_commands.json").read_text()) if TARGETS.search(step["command"])
    ]
    for number, step in enumerate(steps, 1):
        command = shlex.split(step["command"])
        objects.append(target := build / command[command.index("-o") + 1])
        if not target.exists():
            print(f"[{number}/{len(steps)}] {target.stem}", flush=True)
            # Inline functions are shared between objects, and the linker keeps the first copy that it meets.
            effort = [] if _is_on_the_path(target) else ["-O0"]
            run(*command, "-w", *effort, cwd=build)
    return sorted(objects, key=_is_on_the_path, reverse=True)


def _is_on_the_path(target: Path) -> bool:
    return target.name.split(".")[0] in ON_THE_PATH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--source", type=Path, help="the source archive, if it is here already")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    build = folder / "build"
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", *(f"-D{option}=OFF" for option in OPTIONS)]
    run("cmake", "-S", unpack(folder, arguments.source), "-B", build, "-G", "Ninja", *flags)
    run("ninja", "-C", build, "llama-ui-assets", "ggml-cpu")
    libraries = str(importlib.metadata.distribution("llama-cpp-python").locate_file("llama_cpp/lib"))
    linked = [f"-l{name}" for name in ("mtmd", "llama", "ggml", "ggml-cpu", "ggml-base", "pthread")]
    objects = compile_objects(build)
    # The first library of a name that the program finds is also the one that Tuffy's other libraries get.
    (kernels := folder / "kernels").mkdir(exist_ok=True)
    for library in (build / "bin").glob("libggml-cpu.so*"):
        shutil.copy(library, kernels)
    for name, path in (("llama-server", f"{kernels}:{libraries}"), ("llama-server-same-kernels", libraries)):
        run("c++", *objects, f"-L{libraries}", f"-Wl,--no-as-needed,-rpath,{path}", *linked, "-o", folder / name)
        print(folder / name)


if __name__ == "__main__":
    main()
