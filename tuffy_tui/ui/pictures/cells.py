"""A picture as rows of half blocks, two pixels to a cell. Any terminal with colours draws them, also through tmux."""

import base64
import io

from rich.color import Color
from rich.style import Style

from tuffy_tui.core.messages import Image

HALF_BLOCK = "▀"
Cells = tuple[tuple[Style, ...], ...]
_MOST_PIXELS = 4096**2


def shape_of(image: Image, columns: int, rows: int) -> tuple[int, int]:
    """The columns and rows that the picture takes when it is fitted into the given ones."""
    width, height = image.width or 4, image.height or 3
    scale = min(columns / width, 2 * rows / height)
    return max(1, round(width * scale)), max(1, round(height * scale / 2))


def cells_of(data: str, columns: int, rows: int) -> Cells:
    """Decode and scale a picture. Empty if it cannot be drawn. It blocks."""
    try:
        from PIL import Image as Pillow

        picture = Pillow.open(io.BytesIO(base64.b64decode(data)), formats=("PNG", "JPEG", "GIF", "WEBP"))
        if picture.width * picture.height > _MOST_PIXELS:
            return ()
        picture.draft(None, (4 * columns, 8 * rows))
        pixels = picture.convert("RGB").resize((columns, 2 * rows), Pillow.Resampling.BOX).tobytes()
    except Exception:  # noqa: BLE001 - Pillow is not installed, or an imported picture is damaged.
        return ()

    def colour(x: int, y: int) -> Color:
        start = 3 * (y * columns + x)
        return Color.from_rgb(*pixels[start : start + 3])

    return tuple(
        tuple(Style.from_color(colour(x, 2 * y), colour(x, 2 * y + 1)) for x in range(columns)) for y in range(rows)
    )
