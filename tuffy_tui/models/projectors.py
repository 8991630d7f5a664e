"""Finds and checks a local model's vision projector, and explains why a model has no vision."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import ModelFileError, UsageError
from tuffy_tui.core.paths import kind_of
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.header import Header, read_any_header
from tuffy_tui.models.names import is_projector, model_name
from tuffy_tui.text.formatting import short_size

if TYPE_CHECKING:
    from tuffy_tui.models.fit import Fit

_NON_CAUSAL = ("gemma3", "gemma4", "sensenova", "deepseek4")
_ANOTHER = "pick a model that is marked vision, with /model"


class VisionSupport(NamedTuple):
    """A model's projector, or why it cannot take images."""

    projector: str = ""
    size: int = 0
    reason: str = ""  # Why not, in a few words. Empty if it can.
    why_not: str = ""  # The cause and the remedy in full.

    def limited_by(self, fit: "Fit | None", name: str) -> "VisionSupport":
        if self.reason or not fit or not fit.projector_shortfall:
            return self
        shortfall = short_size(fit.projector_shortfall)
        cause = f"There is not enough memory for {name} to see: that takes about {shortfall} more."
        return VisionSupport(
            self.projector,
            0,
            "not enough memory",
            f"{cause} Close other programs or lower its context, and load it again.",
        )


def vision_support(preset: Preset, model: Header, found: str = "", found_size: int = 0) -> VisionSupport:
    """Whether a model can take images. It reads the disk, unless the projector is the one that a scan has `found`."""
    name, projector = preset.name, preset.projector or found
    if preset.vision is False:
        return VisionSupport(reason="switched off", why_not=f"{name} has vision = false. Remove that, or {_ANOTHER}.")
    if not projector:
        return _without_projector(name, model)
    from tuffy_tui.core.extras import require_extra

    try:
        size = found_size if projector == found else read_projector(Path(projector), model).size
        require_extra("vision", "Seeing with a local model", "PIL")
    except UsageError as error:
        return VisionSupport(projector, 0, "no vision extra", str(error))
    except ModelFileError as error:
        return VisionSupport(projector, 0, "unusable projector", str(error))
    return VisionSupport(projector, size)


def read_projector(projector: Path, model: Header) -> Header:
    """Read a projector's header, and check that it suits `model`. It has no vocabulary, so this is quick."""
    remedy = "Set projector in the model's preset to its own mmproj file, or remove that line."
    if kind_of(projector) != "file":
        raise ModelFileError(f"The projector {projector.name} does not exist.", remedy)
    header = read_any_header(projector, "keys")
    if header.architecture != "clip" or header.get("has_vision_encoder") is False:
        raise ModelFileError(f"{projector.name} is no vision projector.", remedy)
    width = header.number("vision.projection_dim")
    # Some converters write the width of the encoder's own projection there, which is never over 1,024.
    if width > 1024 and width != model.number("embedding_length"):
        raise ModelFileError(f"{projector.name} is the projector of another model.", remedy)
    return header


def first_compatible(projectors: tuple[Path, ...], model: Header) -> Header | None:
    for projector in projectors:
        with suppress(ModelFileError, OSError):
            return read_projector(projector, model)
    return None


def projectors_beside(model: Path) -> tuple[Path, ...]:
    """The files beside a model that are named as its projectors. For a link, also those beside the original."""
    with suppress(OSError, ValueError):
        original = model.parent / model.readlink() if model.is_symlink() else model
        for file in dict.fromkeys((model, original)):
            if any(map(is_projector, names := sorted(os.listdir(file.parent)))):  # noqa: PTH208
                from tuffy_tui.models.discovery import projectors_among

                if projectors := projectors_among(file.parent, names, file.name):
                    return projectors
    return ()


def projector_beside(model: Path) -> str | None:
    with suppress(ModelFileError):
        if (projectors := projectors_beside(model)) and kind_of(model) == "file":
            found = first_compatible(projectors, read_any_header(model, "shape"))
            return str(found.path) if found else None
    return None


def is_non_causal(projector: str) -> bool:
    """Whether an image's tokens all attend to each other, and so have to share a batch."""
    with suppress(ModelFileError):
        header = read_any_header(Path(projector), "keys")
        return str(header.get("projector_type") or header.get("vision.projector_type")).startswith(_NON_CAUSAL)
    return False


def download_for(model: Path) -> str:
    """What `/get` takes to fetch the projector of one of the catalog's models. Empty for any other."""
    entry = entry_for(model_name(model))
    is_downloaded = entry and model.parent.name == entry.repo.replace("/", "--")
    return f"{entry.id} --vision" if entry and entry.sees and is_downloaded else ""


def _without_projector(name: str, model: Header) -> VisionSupport:
    if model.number("vision.block_count"):
        why_not = f"{name} keeps its encoder in a form that only Ollama reads. Use it there, as ollama:{name}."
        return VisionSupport(reason="only in Ollama", why_not=why_not)
    if download := download_for(model.path):
        why_not = f"{name} needs its projector to see. Get that with: /get {download}"
    else:
        why_not = (
            f"{name} has no projector, so it cannot see. If it has an mmproj file, put that beside it. Or {_ANOTHER}."
        )
    return VisionSupport(reason="no projector", why_not=why_not)
