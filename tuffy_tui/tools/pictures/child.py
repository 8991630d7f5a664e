"""The child process that decodes a picture. A small file can claim gigabytes, and a decoder can hang or crash."""

import base64
import faulthandler
import io
import json
import os
import sys
from contextlib import suppress

from PIL import Image, ImageOps, UnidentifiedImageError

from tuffy_tui.core.bounds import bound_own_memory
from tuffy_tui.tools.pictures.limits import LARGEST_SENT, MOST_PIXELS, SECONDS_TO_DECODE

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "ICO", "PPM")  # Not EPS, which is a program.
_QUALITIES = (88, 75, 60)
_LIGHT, _WHITE, _DARK = 200, (255, 255, 255), (32, 32, 32)


def converted(data: bytes, max_side: int) -> dict[str, object]:
    """Decode a picture as a viewer would show it, shrink it to fit, and encode it again without its metadata."""
    Image.MAX_IMAGE_PIXELS = None  # The check below knows that a JPEG can be decoded at a fraction of its size.
    Image.init()
    picture: Image.Image = Image.open(io.BytesIO(data), formats=[each for each in _FORMATS if each in Image.OPEN])
    claimed, is_a_photo = picture.size, picture.format in ("JPEG", "MPO", "AVIF")
    has_more = not is_a_photo and getattr(picture, "is_animated", False)
    picture.draft(None, _fitted(claimed, 2 * max_side))
    if picture.width * picture.height > MOST_PIXELS:
        return {"fault": "large", "width": claimed[0], "height": claimed[1]}
    picture.load()
    profile = picture.info.get("icc_profile")
    with suppress(Exception):  # Damaged EXIF data must not cost the picture.
        ImageOps.exif_transpose(picture, in_place=True)
    picture = _in_eight_bits(picture)
    picture = picture.resize(_fitted(picture.size, max_side), Image.Resampling.LANCZOS, reducing_gap=3)
    picture = _flattened(_in_srgb(picture, profile))
    picture.info.clear()
    picture, kind, sent = _encoded(picture, is_a_photo)
    details = {"width": picture.width, "height": picture.height, "has_more": has_more}
    return details | {"media_type": f"image/{kind}", "data": base64.b64encode(sent).decode()}


def _fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Convert to 8 bits a channel. Deeper values are scaled, since Pillow's conversion would clip them to white."""
    if picture.mode[0] in "IF":
        picture = picture.convert("F")
        top = max(0, *picture.getextrema())
        scale = 255 / top if top else 1
        return picture.point(lambda value: value * scale).convert("L")
    wanted = "RGBA" if picture.has_transparency_data else picture.mode if picture.mode in ("L", "CMYK") else "RGB"
    return picture if picture.mode == wanted else picture.convert(wanted)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(Exception):  # The profile is damaged or for other channels, or Pillow was built without them.
            from PIL import ImageCms

            own, usual = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
            mode = "RGBA" if picture.mode == "RGBA" else "RGB"
            return ImageCms.profileToProfile(picture, own, usual, outputMode=mode) or picture
    return picture


def _flattened(picture: Image.Image) -> Image.Image:
    """Put a light drawing on a dark background and all else on white, since models drop transparency unpredictably."""
    if picture.mode != "RGBA":
        return picture.convert("RGB")
    opacity = picture.getchannel("A")
    shades = picture.convert("L").histogram(opacity)
    is_light = sum(shades[_LIGHT:]) > 0.9 * sum(shades)
    background = Image.new("RGB", picture.size, _DARK if is_light else _WHITE)
    background.paste(picture, mask=opacity)
    return background


def _encoded(picture: Image.Image, is_a_photo: bool) -> tuple[Image.Image, str, bytes]:
    """Encode within `LARGEST_SENT`, as PNG if it fits and is no photo, since PNG keeps small text sharp."""
    encodings: list[tuple[str, dict[str, int]]] = [("jpeg", {"quality": quality}) for quality in _QUALITIES]
    for kind, options in encodings if is_a_photo else [("png", {"compress_level": 4}), *encodings]:
        picture.save(file := io.BytesIO(), kind, **options)
        if file.tell() <= LARGEST_SENT:
            return picture, kind, file.getvalue()
    return _encoded(picture.resize(_fitted(picture.size, max(picture.size) * 3 // 4)), True)


def _convert(max_side: int) -> None:
    bound_own_memory()
    try:
        outcome = converted(sys.stdin.buffer.read(), max_side)
    except UnidentifiedImageError:
        outcome = {"fault": "unknown"}
    except MemoryError:
        outcome = {"fault": "memory"}
    except Exception as error:  # noqa: BLE001 - A damaged file can fail anywhere in Pillow.
        outcome = {"fault": "damaged", "why": str(error) or type(error).__name__}
    print(json.dumps(outcome))


def _grab_screen() -> None:
    from PIL import ImageGrab

    # With a display named, Pillow does not fall back on programs that write to a file.
    ImageGrab.grab(xdisplay=os.environ.get("DISPLAY")).save(sys.stdout.buffer, "png", compress_level=1)


if __name__ == "__main__":
    # This watchdog needs neither the GIL nor a living parent.
    faulthandler.dump_traceback_later(SECONDS_TO_DECODE + 1, exit=True)
    _grab_screen() if sys.argv[1] == "screen" else _convert(int(sys.argv[2]))
