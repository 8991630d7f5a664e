"""Adds a model to the library by downloading, converting or linking it. It appears there only once complete."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from tuffy_tui.core.errors import DownloadError, HubRefusedError, ModelFileError, UsageError
from tuffy_tui.core.events import Progress, Stage
from tuffy_tui.core.paths import Paths, abbreviated, expanded, kind_of
from tuffy_tui.engine.process import ChildProcess, start_engine_child
from tuffy_tui.engine.protocol import Json
from tuffy_tui.models.catalog import Q4_SHARE, CatalogEntry
from tuffy_tui.models.embedding_models import ENGLISH, RecallModel
from tuffy_tui.models.engine_setup import expect_engine, wait_for_engine
from tuffy_tui.models.free_memory import free_memory_now
from tuffy_tui.models.header import parts_of, read_header
from tuffy_tui.models.hub_files import Reference, Variant, model_files, projector_file, variants_among
from tuffy_tui.models.names import folder_model_name, model_name
from tuffy_tui.models.receipts import (
    Receipt,
    downloaded_bytes,
    mark_resumable,
    staging_root,
    tidy_staging,
    write_receipt,
)
from tuffy_tui.models.sizing import require_room

QUANTISATIONS = ("Q4_0", "Q4_K_M", "Q8_0", "F16")
_SMALL_MODEL_PARAMETERS = 1e9  # Below this, four bits cost too much of what the model knows.


def hub_is_off() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true")


def hub_off_error() -> DownloadError:
    remedy = "Unset it to download, or add a file of your own with: tuffy models import FILE"
    return DownloadError("HF_HUB_OFFLINE is set, so nothing is downloaded.", remedy)


class Installer:
    """Downloads, converts and links models.

    It refuses a chat model that is too big for the free memory, unless told to get it `anyway`.
    """

    def __init__(self, paths: Paths, on_progress: Callable[[Progress], None], *, anyway: bool = False) -> None:
        self._anyway = anyway
        self._paths = paths
        self._on_progress = on_progress

    async def pull(self, entry: CatalogEntry, *, vision: bool = False) -> Path:
        await asyncio.to_thread(expect_engine)
        target = self._repo_folder(entry.repo) / f"{entry.model_name}.gguf"
        if not await asyncio.to_thread(target.exists):
            await self._require_memory(entry.title, entry.size)
        elif not vision:
            return target
        if vision and not entry.sees:
            _require_projector(entry.repo, ())
        if entry.file is None:
            return await self._import_repo(entry.repo, entry.id, entry.title, "Q4_0")
        files = [entry.file, *([_require_projector(entry.repo, await self._files_of(entry.repo))] if vision else [])]
        return await self._pull_files(entry.repo, files, entry.id, entry.title)

    async def pull_from(self, reference: Reference, *, vision: bool = False) -> Path:
        """Download a model from the hub. A repository with no GGUF file is converted, if it can be."""
        await asyncio.to_thread(expect_engine)
        self._on_progress(Progress("downloading", str(reference)))
        listed, vision = await self._files_of(repo := reference.repo), vision or reference.with_projector
        if files := model_files(reference, listed):
            title = model_name(Path(files[0]))
            if not await asyncio.to_thread((self._repo_folder(repo) / _own_name(files[0])).exists):
                await self._require_memory(title, sum(listed.get(file, 0) for file in files))
            return await self._pull_files(
                repo,
                [*files, _require_projector(repo, listed)] if vision else files,
                str(reference._replace(with_projector=vision)),
                title,
            )
        if vision:
            _require_projector(repo, listed)
        if "config.json" not in listed:
            raise UsageError(
                f"{repo} has no GGUF file, and nothing to convert.", "Look for one whose name ends in GGUF."
            )
        if (quantisation := reference.choice.upper()) not in ("", *QUANTISATIONS):
            cause = f"{repo} has no GGUF file, and Tuffy cannot convert to {reference.choice}."
            raise UsageError(cause, f"It converts to {', '.join(QUANTISATIONS)}.")
        weights = sum(size for name, size in listed.items() if re.fullmatch(r"model[\w.-]*\.safetensors", name))
        await self._require_memory(repo, int(weights * {"F16": 1, "Q8_0": 0.54}.get(quantisation, Q4_SHARE)))
        return await self._import_repo(repo, str(reference), repo, quantisation or None)

    async def variants(self, repo: str) -> list[Variant]:
        return variants_among(await self._files_of(repo))

    async def pull_recall_model(self, model: RecallModel = ENGLISH) -> Path:
        return await self.pull_as_is(model.repo, model.files, model.title, model.folder(self._paths))

    async def pull_as_is(self, repo: str, files: Sequence[str], title: str, target: Path) -> Path:
        """Download the files of a model that is not for chat. The folder `target` appears whole, or not at all."""
        if not await asyncio.to_thread(lambda: all((target / file).exists() for file in files)):
            async with self._staging(repo) as (child, folder):
                args = {"repo": repo, "files": {name: name for name in files}, "folder": str(folder)}
                await self._run(child, "download", args, "downloading", title)
                await asyncio.to_thread(shutil.rmtree, target, ignore_errors=True)
                await asyncio.to_thread(folder.replace, target)
        return target

    async def first_served(self, entries: Sequence[CatalogEntry]) -> CatalogEntry | None:
        """The first of the entries that the hub does not refuse."""
        async with await self._start_fetcher() as child:
            for entry in entries:
                try:
                    await child.call("probe", {"repo": entry.repo, "file": entry.file})
                except HubRefusedError:
                    continue
                return entry
        return None

    async def add(self, source: str, quantisation: str | None = None) -> Path:
        """Link a GGUF file, or convert a folder of safetensors or a hub repository."""
        path = expanded(source).absolute()
        if kind_of(path) == "file":
            return await asyncio.to_thread(self._link, path)
        await asyncio.to_thread(expect_engine)
        if kind_of(path) == "folder":
            name = folder_model_name(path.resolve())
            async with self._staging(name) as (child, folder):
                return await self._convert(child, path, folder, self._paths.models / name, name, quantisation)
        if source.count("/") != 1 or source.startswith((".", "/", "~")) or source.lower().endswith(".gguf"):
            remedy = "Give a GGUF file, a folder of safetensors, or a hub repository as OWNER/NAME."
            raise UsageError(f"{source} does not exist.", remedy)
        return await self._import_repo(source, str(Reference(source, quantisation or "")), source, quantisation)

    async def _require_memory(self, title: str, size: int) -> None:
        if not self._anyway:
            require_room(title, size, (await asyncio.to_thread(free_memory_now)).total)

    def _repo_folder(self, repo: str) -> Path:
        return self._paths.models / repo.replace("/", "--")

    async def _files_of(self, repo: str) -> dict[str, int]:
        if hub_is_off():
            raise hub_off_error()
        async with await self._start_fetcher() as child:
            return dict((await child.call("list_files", {"repo": repo}))["files"])

    async def _pull_files(self, repo: str, files: Sequence[str], wanted: str, title: str) -> Path:
        """Download files into one folder, whatever their folders on the hub. The first is the model's."""
        repo_folder, names = self._repo_folder(repo), {file: _own_name(file) for file in files}
        target = repo_folder / names[files[0]]
        missing = await asyncio.to_thread(
            lambda: {file: name for file, name in names.items() if not (repo_folder / name).exists()}
        )
        if not missing:
            return target
        async with self._staging(f"{repo}/{target.stem}", wanted) as (child, folder):
            args = {"repo": repo, "files": missing, "folder": str(folder)}
            await self._run(child, "download", args, "downloading", title)
            finished = {folder / name: repo_folder / name for name in missing.values()}
            return await asyncio.to_thread(_move_into_library, finished, target, Receipt(repo, list(names.values())))

    async def _import_repo(self, repo: str, wanted: str, title: str, quantisation: str | None) -> Path:
        async with self._staging(repo, wanted) as (child, folder):
            await self._run(child, "download_source", {"repo": repo, "folder": str(folder)}, "downloading", title)
            stem = self._repo_folder(repo) / repo.split("/")[1]
            return await self._convert(child, folder, folder, stem, title, quantisation)

    async def _convert(
        self, child: ChildProcess, source: Path, folder: Path, stem: Path, title: str, quantisation: str | None
    ) -> Path:
        result = folder / "F16.incomplete"
        args = {"folder": str(source), "target": str(result), "name": stem.name}
        parameters = (await self._run(child, "convert", args, "converting", title))["parameters"]
        quantisation = quantisation or ("Q8_0" if parameters < _SMALL_MODEL_PARAMETERS else "Q4_0")
        if quantisation != "F16":
            await wait_for_engine(self._on_progress)
            self._on_progress(Progress("converting", f"{title} to {quantisation}"))
            wide, result = result, folder / "quantised.incomplete"
            async with await start_engine_child(self._paths.logs) as engine:
                await engine.call(
                    "quantise", {"source": str(wide), "target": str(result), "quantisation": quantisation}
                )
        target = stem.with_name(f"{stem.name}-{quantisation}.gguf")
        origin = stem.parent.name.replace("--", "/") if source == folder else abbreviated(source)
        return await asyncio.to_thread(_move_into_library, {result: target}, target, Receipt(origin, [target.name]))

    def _link(self, path: Path) -> Path:
        read_header(path, whole=True)
        if path.is_relative_to(self._paths.models):
            return path
        link = self._paths.models / (path.name if path.suffix.lower() == ".gguf" else f"{path.name}.gguf")
        if link.exists() and not link.samefile(path):
            raise UsageError(f"The library already has another {link.name}.", "Rename one of the two files.")
        try:
            link.parent.mkdir(parents=True, exist_ok=True)
            for source, target in zip(parts_of(path), parts_of(link), strict=False):
                if target.is_symlink():
                    target.unlink()
                target.symlink_to(source)
        except OSError as error:
            remedy = f"Copy it to {abbreviated(link.parent)} instead."
            raise ModelFileError(f"{path.name} cannot be linked: {error.strerror}.", remedy) from error
        return link

    async def _run(self, child: ChildProcess, op: str, args: Json, stage: Stage, subject: str) -> Json:
        if stage == "downloading" and hub_is_off():
            raise hub_off_error()
        self._on_progress(Progress(stage, subject))
        async with aclosing(child.stream(op, args)) as messages:
            async for message in messages:
                if "total" in message:
                    self._on_progress(Progress(stage, subject, message["done"], message["total"]))
        return message

    async def _start_fetcher(self) -> ChildProcess:
        return await ChildProcess.start("tuffy_tui.models.fetcher", "The download", self._paths.logs / "download.log")

    @asynccontextmanager
    async def _staging(self, name: str, wanted: str = "") -> AsyncIterator[tuple[ChildProcess, Path]]:
        """A fetcher and a locked, hidden folder. Downloads there outlive a failure, and asking for `wanted` resumes."""
        from filelock import FileLock, Timeout

        folder = staging_root(self._paths) / name.replace("/", "--")
        lock = FileLock(f"{folder}.lock", blocking=False, thread_local=False)
        try:
            await asyncio.to_thread(lock.acquire)
            await asyncio.to_thread(_clear_incomplete, folder)
            if wanted:
                await asyncio.to_thread(mark_resumable, folder, wanted)
        except Timeout as error:
            raise DownloadError(f"Another Tuffy is getting {name}.", "Wait for it to finish.") from error
        except OSError as error:
            cause = f"{abbreviated(self._paths.models)} cannot be written: {error.strerror}."
            raise DownloadError(cause, "Check its permissions and the free disk space.") from error
        try:
            async with await self._start_fetcher() as child:
                yield child, folder
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        except ModelFileError:  # A second try would fare no better with these files.
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            raise
        except BaseException:
            await asyncio.to_thread(_keep_if_resumable, folder)
            raise
        finally:
            lock.release()
            await asyncio.to_thread(tidy_staging, folder)


def _own_name(file: str) -> str:
    return re.split(r"[/\\:]", file)[-1]


def _keep_if_resumable(folder: Path) -> None:
    _clear_incomplete(folder)
    if not downloaded_bytes(folder):
        shutil.rmtree(folder, ignore_errors=True)


def _clear_incomplete(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.rglob("*.incomplete"):
        leftover.unlink()


def _require_projector(repo: str, files: Collection[str]) -> str:
    if not (projector := projector_file(files)):
        raise UsageError(f"{repo} has no vision projector.", "Leave out --vision.")
    return projector


def _move_into_library(finished: dict[Path, Path], model: Path, receipt: Receipt) -> Path:
    """Move finished files into place. `model`, the first part, moves last, since the library lists it from then on."""
    moves = sorted(finished.items(), key=lambda move: move[1] == model)
    if (first := moves[-1])[1] == model and all(part.exists() for part in parts_of(first[0])):
        read_header(first[0])
    try:
        write_receipt(model, receipt)
        for source, target in moves:
            source.replace(target)
    except OSError as error:
        cause = f"{abbreviated(model.parent)} cannot be written: {error.strerror}."
        raise DownloadError(cause, "Check its permissions, and try again.") from error
    return model
