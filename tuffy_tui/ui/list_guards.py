"""Two crashes of Textual's lists. The palette and `Select` make their own, so a subclass would not reach them all."""

from typing import Literal

from textual.events import Click
from textual.widgets import OptionList

_move_page, _on_click = OptionList._move_page, OptionList._on_click


def _move_page_if_laid_out(self: OptionList, direction: Literal[-1, 1]) -> None:
    """A list has no area when it has just opened, or in a tiny window."""
    if self.scrollable_content_region:
        _move_page(self, direction)


async def _click_if_still_there(self: OptionList, event: Click) -> None:
    """A click names a row of the last frame, and the list may have shrunk since."""
    if event.style.meta.get("option", 0) < self.option_count:
        await _on_click(self, event)


def install() -> None:
    OptionList._move_page = _move_page_if_laid_out  # type: ignore[method-assign]
    OptionList._on_click = _click_if_still_there  # type: ignore[method-assign]
