"""The client of the embedding model, which lets recall match by meaning once the user has downloaded it."""

import asyncio
from binascii import a2b_base64
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.process import ChildProcess

ID, TITLE, SIZE, LICENCE = "recall", "the recall model", "24 MB", "Apache-2.0"
REPO, FILES = "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model_quantized.onnx")


def folder_of(paths: Paths) -> Path:
    return paths.models / REPO.replace("/", "--")


def is_installed(paths: Paths) -> bool:
    return all((folder_of(paths) / file).exists() for file in FILES)


def can_read(text: str) -> bool:
    """Whether the text is mostly in Latin script. To this model, any two texts in another script look alike."""
    return sum(character < "\u0250" for character in text) > 0.8 * len(text)


class Embedder:
    """Embeds texts in a child process. If the model is missing or fails, results are empty, and words still match."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._starting: asyncio.Task[ChildProcess] | None = None

    async def similarities(self, query: str, texts: Sequence[str]) -> dict[str, float]:
        """The texts nearest to `query`, with their cosine similarities."""
        return {texts[index]: cosine for index, cosine in await self._call("nearest", texts, query=query)}

    async def model_id(self) -> str:
        """Names the model in use, since vectors of two models cannot be compared. Empty if there is none."""
        return REPO if await asyncio.to_thread(is_installed, self._paths) else ""

    def can_read(self, text: str) -> bool:
        return can_read(text)

    async def vectors(self, texts: Sequence[str]) -> list[bytes]:
        return list(map(a2b_base64, await self._call("vectors", texts)))

    async def close(self) -> None:
        if self._starting:
            with suppress(TuffyError):
                await (await self._starting).stop()

    async def _call(self, op: str, texts: Sequence[str], **more: str) -> list[Any]:
        is_there = bool(texts) and await asyncio.to_thread(is_installed, self._paths)
        if is_there:
            with suppress(TuffyError):
                args = {"folder": str(folder_of(self._paths)), "texts": texts, **more}
                return list((await (await self._child()).call(op, args))[op])
        return []

    async def _child(self) -> ChildProcess:
        """The running child, started if need be. All callers share one start, which outlasts a cancel."""
        task = self._starting
        if not task or (task.done() and (task.exception() or not task.result().is_alive)):
            start = ChildProcess.start(
                "tuffy_tui.models.embedding_process", "The recall model", self._paths.logs / "recall.log"
            )
            task = self._starting = asyncio.create_task(start)
        return await asyncio.shield(task)
