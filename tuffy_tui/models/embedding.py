"""The small model that lets recall match by meaning. It runs in a child process, once the user has fetched it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.process import ChildProcess

ID, TITLE, SIZE, LICENCE = "recall", "the recall model", "24 MB", "Apache-2.0"
REPO, FILES = "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model_quantized.onnx")


def folder_of(paths: Paths) -> Path:
    return paths.models / REPO.replace("/", "--")


def is_installed(paths: Paths) -> bool:
    return all((folder_of(paths) / file).exists() for file in FILES)


class Embedder:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._child: ChildProcess | None = None

    async def similarities(self, query: str, texts: Sequence[str]) -> dict[str, float]:
        """Cosines of the nearest texts. Empty without the model, or if it fails, since words still match."""
        if not texts or not await asyncio.to_thread(is_installed, self._paths):
            return {}
        with suppress(TuffyError):
            if not (self._child and self._child.is_alive):
                log = self._paths.logs / "recall.log"
                self._child = await ChildProcess.start("tuffy_tui.models.embedder", "The recall model", log)
            args = {"folder": str(folder_of(self._paths)), "query": query, "texts": texts}
            return {texts[place]: cosine for place, cosine in (await self._child.call("nearest", args))["nearest"]}
        return {}

    async def close(self) -> None:
        if self._child:
            await self._child.stop()
