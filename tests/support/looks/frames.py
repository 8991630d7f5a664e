"""The screen as a terminal would show it: cells with their true colours, and how well each can be read."""

from functools import cache
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import blend_rgb
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.geometry import Region

from tests.support.user import strips_of

SIZES = ((160, 45), (120, 40), (80, 24), (60, 20))
# "terminal" is drawn in the Tango palette, which GNOME Terminal made common.
LOOKS = {"dark": "tuffy-dark", "light": "tuffy-light", "terminal": "ansi-dark", "no-color": "tuffy-dark"}
_TANGO = (
    "2e3436 cc0000 4e9a06 c4a000 3465a4 75507b 06989a d3d7cf 555753 ef2929 8ae234 fce94f 729fcf ad7fa8 34e2e2 eeeeec"
)
_SIXTEEN = [tuple(bytes.fromhex(colour)) for colour in _TANGO.split()]
_TERMINAL = TerminalTheme((18, 18, 18), (222, 222, 222), _SIXTEEN[:8], _SIXTEEN[8:])
_LEAST_CONTRAST = 4.5  # WCAG's, for text.


class Cell(NamedTuple):
    text: str
    ink: tuple
    paper: tuple
    style: Style


@cache
def _colours(style):
    ink = style.color.get_truecolor(_TERMINAL) if style.color else _TERMINAL.foreground_color
    paper = style.bgcolor.get_truecolor(_TERMINAL, False) if style.bgcolor else _TERMINAL.background_color
    ink, paper = (paper, ink) if style.reverse else (ink, paper)
    return blend_rgb(paper, ink, 0.6) if style.dim else ink, paper


def frame_of(user):
    rows = []
    for strip in strips_of(user.app):
        rows.append(row := [])
        for text, style, _ in strip:
            style = style or Style()
            for character in text:
                row += [Cell(each, *_colours(style), style) for each in (character, " ")[: cell_len(character)]]
    return rows


async def dress(user, look):
    if user.app.theme != LOOKS[look]:
        user.app.theme = LOOKS[look]
        await user.pilot.pause()
        user.app.stylesheet.update(user.app.screen)  # Textual leaves out its palette.


async def settled(user):
    """Wait until the screen has stopped changing, but for its spinner and clock."""
    before = None
    while True:
        await user.pilot.pause(0.05)
        now = [character for character in user.screen if not (character.isdigit() or "⠀" <= character <= "⣿")]
        if now == before:
            return
        before = now


@cache
def _contrast(*colours):
    def luminance(colour):
        linear = [part / 3294 if part < 11 else ((part / 255 + 0.055) / 1.055) ** 2.4 for part in colour]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(map(luminance, colours))
    return lighter / darker


def in_front(user):
    """The region of the open dialog, or else the whole screen."""
    screen = user.app.screen
    frames = [each.region for each in screen.query(".dialog, #--input, CommandList")]
    return Region.from_union(frames) if frames else screen.region


def faint_words(user, frame):
    """Text with too little contrast, and its ratio. What a dialog has put in the shade does not count,
    nor does a button that cannot be used."""
    area, idle = in_front(user), " ".join(each.content.plain for each in user.app.screen.query(".-idle"))
    found = {}
    for row in frame[area.y : area.bottom]:
        for colours, cells in groupby(row[area.x : area.right], lambda cell: (cell.ink, cell.paper)):
            text = "".join(cell.text for cell in cells).strip()
            if any(map(str.isalnum, text)) and text not in idle and (ratio := _contrast(*colours)) < _LEAST_CONTRAST:
                found[text] = round(ratio, 1)
    return found
