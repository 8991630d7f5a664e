"""Textual crashes on PageUp or PageDown in a list with no area: one that has just opened, or in a tiny window.

The palette and `Select` make their own lists, so a subclass would not reach them all.
"""

from typing import Literal

from textual.widgets import OptionList

_move_page = OptionList._move_page


def _move_page_if_laid_out(self: OptionList, direction: Literal[-1, 1]) -> None:
    if self.scrollable_content_region:
        _move_page(self, direction)


def install() -> None:
    OptionList._move_page = _move_page_if_laid_out  # type: ignore[method-assign]
