"""Frames drawn cell by cell in DejaVu, and laid out on contact sheets."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

_WIDTH, _HEIGHT, _BASELINE, _POINTS = 7, 14, 11, 12
_SHEET_WIDTH, _SHEET_HEIGHT, _GAP, _LABEL = 2000, 1700, 8, 16


@cache
def _font(family, is_bold=False, is_italic=False):
    variant = "Bold" * is_bold + "Oblique" * is_italic
    return ImageFont.truetype(f"{family}{variant and '-'}{variant}.ttf", _POINTS)


@cache
def _glyph(character, is_bold, is_italic):
    """A terminal, too, takes what its font lacks from another."""

    def drawn(text, font):
        mask = Image.new("L", (2 * _WIDTH, _HEIGHT))
        ImageDraw.Draw(mask).text((0, _BASELINE), text, 255, font, anchor="ls")
        return mask

    for font in (_font("DejaVuSansMono", is_bold, is_italic), _font("DejaVuSansMono"), _font("DejaVuSans")):
        if (mask := drawn(character, font)) != drawn("\uffff", font):
            break
    return mask


def picture(frame):
    image = Image.new("RGB", (len(frame[0]) * _WIDTH, len(frame) * _HEIGHT))
    cells = [(x * _WIDTH, y * _HEIGHT, cell) for y, row in enumerate(frame) for x, cell in enumerate(row)]
    for x, y, cell in cells:
        image.paste(cell.paper, (x, y, x + _WIDTH, y + _HEIGHT))
    for x, y, cell in cells:
        if cell.text != " ":
            image.paste(cell.ink, (x, y), _glyph(cell.text, bool(cell.style.bold), bool(cell.style.italic)))
        if cell.style.underline:
            image.paste(cell.ink, (x, y + _HEIGHT - 1, x + _WIDTH, y + _HEIGHT))
    return image


def sheets(pictures):
    """`pictures` has them by their labels. They fill rows, and the rows fill sheets."""
    pages, x, y, bottom = [[]], _GAP, 0, 0
    for label, image in pictures.items():
        if x + image.width > _SHEET_WIDTH:
            x, y = _GAP, bottom
        if y + _LABEL + image.height > _SHEET_HEIGHT:
            pages.append([])
            x, y, bottom = _GAP, 0, 0
        pages[-1].append((label, image, x, y + _LABEL))
        x, bottom = x + image.width + _GAP, max(bottom, y + _LABEL + image.height)
    for page in pages:
        sheet = Image.new("RGB", (_SHEET_WIDTH, max(y + image.height for _, image, _, y in page) + _GAP), "#777")
        for label, image, x, y in page:
            ImageDraw.Draw(sheet).text((x, y - 3), label, "white", _font("DejaVuSans"), anchor="ls")
            sheet.paste(image, (x, y))
        yield sheet
