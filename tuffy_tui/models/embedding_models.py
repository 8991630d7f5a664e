"""The embedding models that recall can use, and which of them is installed."""

from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.paths import Paths
from tuffy_tui.text.language import is_another_language, is_mostly_latin

LICENCE = "Apache-2.0"
MOST_TOKENS_TO_EMBED = 8192  # Of one text that a client of the server sends.


class RecallModel(NamedTuple):
    """`id` is what `/get` takes. `weights` is a file in `repo`."""

    id: str
    title: str
    size: str
    repo: str
    weights: str
    is_multilingual: bool = False

    @property
    def files(self) -> tuple[str, str]:
        return "tokenizer.json", self.weights

    def folder(self, paths: Paths) -> Path:
        return paths.models / self.repo.replace("/", "--")

    def is_installed(self, paths: Paths) -> bool:
        return all((self.folder(paths) / file).exists() for file in self.files)

    def can_read(self, text: str) -> bool:
        """To the English model, any two texts in another script look alike."""
        return self.is_multilingual or is_mostly_latin(text)

    def understands(self, text: str) -> bool:
        """Whether its cosines suit a fixed threshold. The English model's are high for any two German texts."""
        return self.is_multilingual or (is_mostly_latin(text) and not is_another_language(text))


ENGLISH = RecallModel("recall", "the recall model", "24 MB", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
MULTILINGUAL = RecallModel(
    "recall-multilingual",
    "the multilingual recall model",
    "480 MB",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "model.safetensors",
    is_multilingual=True,
)
RECALL_MODELS = {model.id: model for model in (ENGLISH, MULTILINGUAL)}


def installed(paths: Paths) -> RecallModel | None:
    """The model in use. The multilingual one comes only on request, so it goes first."""
    return next((each for each in (MULTILINGUAL, ENGLISH) if each.is_installed(paths)), None)
