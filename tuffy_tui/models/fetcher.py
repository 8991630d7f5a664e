"""The process that downloads and converts. As a child it can be stopped at once, and takes its memory with it."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import DownloadError, HubRefusedError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.text import one_line, short_size
from tuffy_tui.engine.wire import Job, Json, Server
from tuffy_tui.models.source_folder import read_config

_NEEDED_TO_CONVERT = re.compile(r"model[^/]*\.safetensors|tokenizer(_config)?\.json|chat_template\.jinja")
_SECONDS_BETWEEN_REPORTS = 0.1
_REFUSALS = (401, 403, 404, 410, 451)


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise DownloadError(f"{repo} is not the name of a hub repository.", "Write it as OWNER/NAME.") from error
    except errors.HfHubHTTPError as error:
        if (status := error.response.status_code) in _REFUSALS:
            remedy = "It may have moved, or need a login (HF_TOKEN). Pick another model."
            raise HubRefusedError(f"The hub refused {repo} (HTTP {status}).", remedy) from error
        raise DownloadError(f"The hub failed with HTTP {status}.", "Try again in a while.") from error
    except (httpx2.HTTPError, errors.LocalEntryNotFoundError) as error:
        cause = f"The hub could not be reached: {one_line(str(error.__cause__ or error))}."
        raise DownloadError(cause, "Check the network, and try again.") from error
    except OSError as error:
        raise DownloadError(
            f"The download failed: {one_line(str(error))}.", "Check the disk, and try again."
        ) from error


def _size_on_hub(repo: str, file: str) -> int:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    return get_hf_file_metadata(hf_hub_url(repo, file)).size or 0


def _require_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        cause = (
            f"This needs {short_size(needed)} of disk space in {abbreviated(folder)}, and {short_size(free)} is free."
        )
        raise DownloadError(cause, "Free some space, or pick a smaller model.")


def _download(job: Job, files: list[str], room_factor: float) -> None:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm  # type: ignore[import-untyped]

    repo, folder = job.args["repo"], Path(job.args["folder"])
    sizes = {file: _size_on_hub(repo, file) for file in files}
    total = sum(sizes.values())
    present = sum(size for file, size in sizes.items() if (folder / file).exists())
    _require_space(folder, int(total * room_factor) - present)
    finished, done, reported = 0, 0, 0.0

    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "disable": True})

        def update(self, n: int = 1) -> None:
            nonlocal done, reported
            self.n += n
            done = max(done, finished + int(self.n))  # A file can have two bars, for received and for written.
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                job.report(done=min(done, total), total=total)

    job.report(done=0, total=total)
    for file, size in sizes.items():
        hf_hub_download(repo, file, local_dir=folder, tqdm_class=Reporter)
        finished += size
    job.report(done=total, total=total)


def probe(job: Job) -> Json:
    with _explained(job.args["repo"]):
        _size_on_hub(job.args["repo"], job.args["file"] or "config.json")
    return {}


def download(job: Job) -> Json:
    """Fetch one GGUF file or, with no file named, all that a conversion needs."""
    from huggingface_hub import hf_hub_download, model_info

    probe(job)
    repo, folder = job.args["repo"], Path(job.args["folder"])
    with _explained(repo):
        if job.args["file"]:
            _download(job, [job.args["file"]], room_factor=1)
        else:
            hf_hub_download(repo, "config.json", local_dir=folder)
            read_config(folder)  # Refuses another architecture before the weights are fetched.
            names = [file.rfilename for file in model_info(repo).siblings or ()]
            _download(job, [name for name in names if _NEEDED_TO_CONVERT.fullmatch(name)], room_factor=2.6)
    return {}


def convert(job: Job) -> Json:
    from tuffy_tui.models.convert import convert

    try:
        parameters = convert(
            Path(job.args["folder"]),
            Path(job.args["target"]),
            job.args["name"],
            lambda done, total: job.report(done=done, total=total),
        )
    except OSError as error:
        raise DownloadError(f"Converting failed: {error}.", "Check the free disk space, and try again.") from error
    return {"parameters": parameters}


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    Server().serve({"probe": probe, "download": download, "convert": convert})
