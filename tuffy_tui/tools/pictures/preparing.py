"""Converting a picture's bytes to an image that any model accepts, or explaining why that fails."""

import asyncio
import json
import re
from typing import NamedTuple

from tuffy_tui.core.attachments import PICTURE_NAMES
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.extras import require_extra
from tuffy_tui.core.messages import Image
from tuffy_tui.core.pictures import with_digest
from tuffy_tui.text.formatting import one_line, short_size
from tuffy_tui.tools.pictures import programs
from tuffy_tui.tools.pictures.limits import LARGEST_FILE, MOST_PIXELS, SECONDS_TO_DECODE

_SIGNATURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{0,12}\0|RIFF....WEBP|II\*\0|MM\0\*|\0...ftyp(avi[fs]|hei[cx]|mif1)",
    re.DOTALL,
)
_SCALE_IT = "Scale it down or crop it first."


class Prepared(NamedTuple):
    """A converted image. With `has_more`, it is the first of several frames or pages."""

    image: Image
    has_more: bool


def has_picture_name(name: str) -> bool:
    return bool(re.search(PICTURE_NAMES, name))


def starts_like_a_picture(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def too_large(name: str) -> UsageError:
    return UsageError(f"{name} is over the {short_size(LARGEST_FILE)} that a picture can be.", _SCALE_IT)


async def require_pillow() -> None:
    await asyncio.to_thread(require_extra, "vision", "Reading a picture", "PIL")


async def prepare(data: bytes, name: str, max_side: int) -> Prepared:
    if len(data) > LARGEST_FILE:
        raise too_large(name)
    if not data:
        raise UsageError(f"{name} is empty.", "If it is still being saved or downloaded, wait for that.")
    await require_pillow()
    finished = await programs.run(programs.own_child("convert", max_side), SECONDS_TO_DECODE, data)
    if finished.problem:
        raise UsageError(f"Decoding {name} was given up: {finished.problem}.", "Save it again as PNG or JPEG.")
    result = json.loads(finished.output)
    match result.get("fault"):
        case None:
            image = Image(result["media_type"], result["data"], width=result["width"], height=result["height"])
            return Prepared(with_digest(image), result["has_more"])
        case "large":
            cause = f"{name} is {result['width']:,}×{result['height']:,}"
            raise UsageError(f"{cause}, and a picture can have {MOST_PIXELS // 10**6} megapixels at most.", _SCALE_IT)
        case "memory":
            raise UsageError(f"{name} takes too much memory to decode.", _SCALE_IT)
        case "unknown" if data[4:8] == b"ftyp":
            raise UsageError(f"{name} is in the HEIC format or one like it.", "Export it as JPEG first.")
        case "unknown" if b"<svg" in data[:2000]:
            raise UsageError(f"{name} is an SVG drawing.", "Export it as PNG, or attach it as text with /attach.")
        case "unknown" if not starts_like_a_picture(data):
            cause = f"{name} is not a picture, or is damaged."
            raise UsageError(cause, "PNG, JPEG, GIF, WebP, AVIF, BMP and TIFF can be read.")
    why = one_line(result.get("why", "its header cannot be read"), 80).rstrip(".")
    raise UsageError(f"{name} is damaged: {why}.", "Download or export it again.")
