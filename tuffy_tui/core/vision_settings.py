"""The `[vision]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH, TEXT, whole


class VisionSettings(NamedTuple):
    """`camera` is empty for the machine's first."""

    max_side: int = 1568
    max_images: int = 20
    preview: bool = True
    camera: str = ""


VISION_RULES = {"max_side": whole(64, 4096), "max_images": whole(1, 100), "preview": SWITCH, "camera": TEXT}
