"""The chat, drawn with the Line API: finished strips go straight to the compositor."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from tuffy_tui.ui.transcript.items import Item
from tuffy_tui.ui.transcript.layout import Layout, Place
from tuffy_tui.ui.transcript.lines import Action, Copy, Line, Span, Toggle, slices
from tuffy_tui.ui.transcript.palette import COMPONENTS, Palette, palette_of
from tuffy_tui.ui.transcript.prompt_item import PromptItem
from tuffy_tui.ui.transcript.strip_cache import MARGIN, WIDEST, StripCache

if TYPE_CHECKING:
    from tuffy_tui.ui.transcript.marks import Marks

_RIGHT_BUTTON = 3
# A selection's y is an item's index times this, plus a row, so it stays put when a height above it is corrected.
_ROWS_PER_ITEM = 2**24


class Transcript(ScrollView, can_focus=False):
    COMPONENT_CLASSES = COMPONENTS
    ALLOW_MAXIMIZE = False

    @dataclass(eq=False, repr=False)
    class Chosen(Message):
        """Something that acts outside the transcript was clicked."""

        action: Action
        transcript: "Transcript"

    class Moved(Message):
        """The reader has left the end, or come back to it."""

    def __init__(self, *, starts_at_the_top: bool = False) -> None:
        super().__init__()
        self._starts_at_the_top = starts_at_the_top  # Or a short chat is aligned to the bottom, next to the composer.
        self.is_following = True
        self.has_more_below = False
        self.item_layout = Layout()
        self._strip_cache: StripCache | None = None
        self._rows: list[tuple[Place, Line] | None] = []
        self._is_adjusting_scroll = False
        self._pressed_at: Offset | None = None
        self._marks: Marks | None = None
        self._is_match_placed = True
        self._unfolded: Item | None = None

    @property
    def items(self) -> list[Item]:
        return self.item_layout.items

    def reset(self, items: Iterable[Item]) -> None:
        self.item_layout = Layout()
        self.item_layout.extend(items)
        self.screen.clear_selection()
        self.mark(None)
        self.follow()

    def add(self, item: Item) -> None:
        self.item_layout.extend([item])
        self._update_view()

    def discard(self, item: Item) -> None:
        self.item_layout.remove(item)
        self._update_view()

    def redraw(self, *items: Item) -> None:
        for item in items:
            self.item_layout.forget(item)
        self._update_view()

    def follow(self) -> None:
        if self._marks and not self._marks.everywhere:
            self.mark(None)
        self.is_following = True
        self._update_view()

    def reveal(self, entry_id: str, query: str = "") -> bool:
        """Bring an entry into view and mark it, and in it the query's words. False if no item shows that entry."""
        from tuffy_tui.ui.transcript.marks import Marks

        item = next((item for item in self.items if item.entry == entry_id), None) if entry_id else None
        if item:
            self.mark(Marks.of_query(item, query))
        return item is not None

    def mark(self, marks: "Marks | None", *, moves: bool = True) -> None:
        """Highlight matches and go to the current one. What was unfolded only for the last one folds again."""
        if marks and self._unfolded and self._unfolded is not marks.item:
            self._unfolded.is_open = False
            self.item_layout.forget(self._unfolded)
        if not (marks and self._unfolded is marks.item):
            self._unfolded = None
        if marks or self._marks:
            self._marks, self._is_match_placed = marks, marks is None or (self._is_match_placed and not moves)
            self._update_view()
            self.refresh()

    @property
    def last_in_view(self) -> int:
        """The index of the lowest item on the screen."""
        return next((row[0][0] for row in reversed(self._rows) if row), len(self.items) - 1)

    def _top_for_match(self, marks: "Marks", height: int) -> int:
        """The top row that shows the current match. The view stays where it is if that is in it already."""
        layout, item, index = self.item_layout, marks.item, self.items.index(marks.item)
        if not item.is_open and marks.are_hidden_in(layout.lines(index)):
            item.is_open, self._unfolded = True, item
            layout.forget(item)
        pieces = marks.current(layout.lines(index))
        row = pieces[0].row if pieces else min(1, len(layout.lines(index)) - 1)
        layout.lay_out(index - 1, -1, 2 * height)
        layout.lay_out(index, 1, row + 2 * height)
        places = [each and each[0] for each in self._rows[:height]] if marks.everywhere else []
        return layout.top_of(index) + row - (places.index((index, row)) if (index, row) in places else height // 3)

    def jump(self, how: str) -> None:
        page = max(1, self.size.height - 2)
        steps, ends = {"up": -1, "down": 1, "page_up": -page, "page_down": page}, {"home": 0, "end": self.max_scroll_y}
        self.scroll_to(y=ends[how] if how in ends else self.scroll_y + steps[how], animate=False)

    def _shows_the_match(self) -> bool:
        if not (self._marks and self._marks.everywhere and self._marks.item in self.items):
            return False
        index = self.items.index(self._marks.item)
        pieces = self._marks.current(self.item_layout.lines(index))
        return bool(pieces) and any(row and row[0] == (index, pieces[0].row) for row in self._rows)

    def on_resize(self) -> None:
        self._strip_cache = None
        self._is_match_placed &= not self._shows_the_match()
        self._update_view()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strip_cache = None
        if self.is_mounted:
            self.call_later(self._update_view)

    def on_mount(self) -> None:
        self.watch(self.vertical_scrollbar, "window_virtual_size", self._place_thumb, init=False)

    def _place_thumb(self) -> None:
        """Set the scrollbar's true position, since a layout has just given it the true height."""
        self.vertical_scrollbar.position = self.scroll_y

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        if not self._is_adjusting_scroll:
            self.is_following = round(new_value) >= self.max_scroll_y
            self._update_view()

    def _update_view(self) -> None:
        """Lay out what is in or near view, keep the reader's place, and repaint the rows that changed."""
        layout, (width, height) = self.item_layout, self.size
        if not (width and height):
            return
        layout.set_look(max(10, min(self._text_width - 2 * MARGIN, WIDEST)), self._current_strip_cache().palette)
        goes_to_match, self._is_match_placed = not self._is_match_placed, True
        if goes_to_match and self._marks and self._marks.item in layout.items:
            top = self._top_for_match(self._marks, height)
            self.is_following = top >= layout.height - height and not self._marks.everywhere
        elif self.is_following or not layout.items:
            layout.lay_out(len(layout.items) - 1, -1, 2 * height)
            top = layout.height
        else:
            # A page each way is laid out too, so that scrolling never lands on a guess and jumps.
            index, row = layout.place_of(round(self.scroll_y))
            row = min(row, len(layout.lines(index)) - 1)
            layout.lay_out(index - 1, -1, height)
            layout.lay_out(index, 1, row + 2 * height)
            top = layout.top_of(index) + row
        top = max(0, min(top, layout.height - height))
        self._move(top, layout.height)
        if self.has_more_below != (top + height < layout.height):
            self.has_more_below = not self.has_more_below
            self.post_message(self.Moved())
        visible = layout.rows_from(top, height)
        spare = [None] * (height - len(visible))
        rows = [*visible, *spare] if self._starts_at_the_top else [*spare, *visible]
        if spare and visible and self.items[0].is_centred:
            half, first = len(spare) // 2, len(layout.lines(0))
            rows = [*spare[:half], *visible[:first], *spare[half:], *visible[first:]]
        changed = [y for y, row in enumerate(rows) if not self._is_painted(y, row)]
        self._rows = rows
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))

    def _is_painted(self, y: int, row: tuple[Place, Line] | None) -> bool:
        """Whether the screen has this row already. A growing reply's rows are made anew, but most look the same."""
        if not (row and (old := self._row(y))) or self._marks:  # A match can reach into an unchanged row.
            return self._rows[y : y + 1] == [row]
        return old == row or (old[0], old[1].fill, old[1].spans) == (row[0], row[1].fill, row[1].spans)

    def _move(self, top: int, total: int) -> None:
        # Assigning virtual_size would lay out the whole screen for every new row. Only the scrollbar depends on it.
        self.set_reactive(Widget.virtual_size, Size(0, total))
        bar, height = self.vertical_scrollbar, self.size.height
        # While the end is followed, the thumb only shrinks, and is worth a repaint when it has done so visibly.
        was_at_end = bar.position + height == bar.window_virtual_size
        if not (was_at_end and top + height == total and 1 <= total / bar.window_virtual_size < 1.1):
            bar.window_virtual_size, bar.window_size, bar.position = total, height, top
        if top != round(self.scroll_y):
            self._is_adjusting_scroll = True
            self.scroll_target_y = self.scroll_y = top
            self._is_adjusting_scroll = False

    def render_lines(self, crop: Region) -> list[Strip]:
        if not self.is_attached:  # One that has just been removed can still be in the frame that is being drawn.
            return [Strip.blank(crop.width)] * crop.height
        width, selection = self._text_width, self.text_selection
        if width != self._current_strip_cache().width:  # A paint can come before the resize event does.
            self._strip_cache = None
        strips = [self._strip(y, selection) for y in crop.line_range]
        if crop.x or crop.right < width:
            return [strip.crop(crop.x, crop.right) for strip in strips]
        return strips

    def render_line(self, y: int) -> Strip:
        """One row with its offsets. Textual calls this only to find the text under the mouse."""
        row = self._row(y)
        return self._strip(y, None).apply_offsets(-MARGIN, _selection_y(row[0]) if row else 0)

    def _row(self, y: int) -> tuple[Place, Line] | None:
        return self._rows[y] if 0 <= y < len(self._rows) else None

    def _strip(self, y: int, selection: Selection | None) -> Strip:
        cache, row = self._current_strip_cache(), self._row(y)
        if row is None:
            return cache.paint(())
        place, line = row
        if selection and (span := selection.get_span(_selection_y(place))):
            return cache.paint(_with_selection(line, *span, cache.palette), line.fill)
        marks, (index, number) = self._marks, place
        is_own = bool(marks and self.items[index : index + 1] == [marks.item])
        if marks and (is_own or marks.everywhere) and index < len(self.items):
            lines = self.item_layout.lines(index)
            if lines[number : number + 1] == [line]:
                spans = marks.painted(lines, number, is_own, cache.palette.found, cache.palette.current)
                return cache.paint(spans, line.fill, has_edge=is_own and bool(number or line.spans))
        return cache.paint(line.spans, line.fill)

    @property
    def _text_width(self) -> int:
        """The width up to the scrollbar, so that the compositor has no need to cut the strips."""
        return max(1, self.size.width - self.styles.scrollbar_size_vertical)

    def _current_strip_cache(self) -> StripCache:
        if self._strip_cache is None:
            filters = self.get_line_filters()
            self._strip_cache = StripCache(self._text_width, palette_of(self), filters, self.background_colors[1])
        return self._strip_cache

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        first = selection.start.y // _ROWS_PER_ITEM if selection.start else 0
        last = selection.end.y // _ROWS_PER_ITEM if selection.end else len(self.items)
        parts: list[str] = []
        for index in range(first, min(last + 1, len(self.items))):
            for row, line in enumerate(self.item_layout.lines(index)):
                if line.margin is not None and (span := selection.get_span(_selection_y((index, row)))):
                    parts += [line.joint if parts else "", line.copied(span[0], None if span[1] == -1 else span[1])]
        return "".join(parts).strip("\n"), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed_at = event.offset

    def on_mouse_move(self, event: events.MouseMove) -> None:
        row = self._row(event.y)
        self.styles.pointer = "pointer" if row and row[1].action_at(event.x - MARGIN) else "text"

    def on_click(self, event: events.Click) -> None:
        event.stop()
        event.prevent_default()  # Textual's own double click would select, and so lay out, the whole chat.
        if event.offset != self._pressed_at or not (row := self._row(event.y)):
            return
        (index, _), line = row
        item, action = self.items[index], line.action_at(event.x - MARGIN)
        if event.button == _RIGHT_BUTTON and item.text:
            self.post_message(self.Chosen(Copy("the message", lambda: item.text), self))
        elif isinstance(action, Toggle):
            self._toggle(item, action.part)
        elif action:
            self.post_message(self.Chosen(action, self))
        elif event.chain == 2:
            ends = Offset(0, _selection_y((index, 0))), Offset(WIDEST, _selection_y((index + 1, -1)))
            self.screen.selections = {self: Selection(*ends)}

    def _toggle(self, item: Item, part: int | None) -> None:
        """Fold or unfold an item. The clicked row stays where it is, unless the item would unfold out of sight."""
        if isinstance(item, PromptItem) and part is not None:
            is_open = item.toggle(part)
        else:
            is_open = item.is_open = not item.is_open
        self.is_following = False
        self.redraw(item)
        index = self.items.index(item)
        top, bottom = (self.item_layout.top_of(each) for each in (index, index + 1))
        if is_open and (wanted := min(top, bottom - self.size.height)) > self.scroll_y:
            self.scroll_to(y=wanted, animate=False, immediate=True)
        self.is_following = round(self.scroll_y) >= self.max_scroll_y


def _selection_y(place: Place) -> int:
    return place[0] * _ROWS_PER_ITEM + place[1]


def _with_selection(line: Line, start: int, end: int, palette: Palette) -> list[Span]:
    if line.margin is None:
        return list(line.spans)
    start = max(start, line.margin)
    end = start + len(line.copied(start, None if end == -1 else end))
    before, inside, after = slices(line.spans, [(0, start), (start, end), (end, len(line.text))])
    return [*before, *(span._replace(style=span.style + palette.selection) for span in inside), *after]
