"""The chat, drawn with the Line API: finished strips go straight to the compositor."""

from collections.abc import Callable, Iterable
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
    starts_at_the_top = False  # A short chat sits on its composer.

    @dataclass(eq=False, repr=False)
    class Chosen(Message):
        """Something that acts outside the transcript was clicked."""

        action: Action

    class Moved(Message):
        """The reader has left the end, or come back to it."""

    def __init__(self, on_bug: Callable[[Exception], object]) -> None:
        super().__init__()
        self._on_bug = on_bug
        self.is_following = True
        self.has_more_below = False
        self._arrangement = Layout(self._on_bug)
        self._brush: StripCache | None = None
        self._rows: list[tuple[Place, Line] | None] = []
        self._is_settling = False
        self._pressed_at: Offset | None = None
        self._marks: Marks | None = None
        self._has_landed = True
        self._unfolded: Item | None = None

    @property
    def items(self) -> list[Item]:
        return self._arrangement.items

    def reset(self, items: Iterable[Item]) -> None:
        self._arrangement = Layout(self._on_bug)
        self._arrangement.extend(items)
        self.screen.clear_selection()
        self.mark(None)
        self.follow()

    def add(self, item: Item) -> None:
        self._arrangement.extend([item])
        self._settle()

    def discard(self, item: Item) -> None:
        self._arrangement.remove(item)
        self._settle()

    def redraw(self, *items: Item) -> None:
        for item in items:
            self._arrangement.forget(item)
        self._settle()

    def follow(self) -> None:
        if self._marks and not self._marks.everywhere:
            self.mark(None)
        self.is_following = True
        self._settle()

    def reveal(self, entry_id: str, query: str = "") -> bool:
        """Bring an entry into view and mark it, and in it the query's words. False if no item shows that entry."""
        from tuffy_tui.ui.transcript.marks import Marks

        item = next((item for item in self.items if item.entry == entry_id), None) if entry_id else None
        if item:
            self.mark(Marks.of_query(item, query))
        return item is not None

    def mark(self, marks: "Marks | None", *, moves: bool = True) -> None:
        """Go to the current match. What was unfolded only to show the one before is folded again."""
        if marks and self._unfolded and self._unfolded is not marks.item:
            self._unfolded.is_open = False
            self._arrangement.forget(self._unfolded)
        if not (marks and self._unfolded is marks.item):
            self._unfolded = None
        if marks or self._marks:
            self._marks, self._has_landed = marks, marks is None or (self._has_landed and not moves)
            self._settle()
            self.refresh()

    @property
    def last_in_view(self) -> int:
        """The index of the lowest item on the screen."""
        return next((row[0][0] for row in reversed(self._rows) if row), len(self.items) - 1)

    def _landing(self, marks: "Marks", height: int) -> int:
        """The top row that shows the current match. The view stays where it is if that is in it already."""
        layout, item, index = self._arrangement, marks.item, self.items.index(marks.item)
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
        steps = {"up": self.scroll_y - 1, "down": self.scroll_y + 1}
        rows = steps | {
            "page_up": self.scroll_y - page,
            "page_down": self.scroll_y + page,
            "home": 0,
            "end": self.max_scroll_y,
        }
        self.scroll_to(y=rows[how], animate=False)

    def _shows_the_match(self) -> bool:
        if not (self._marks and self._marks.everywhere and self._marks.item in self.items):
            return False
        index = self.items.index(self._marks.item)
        pieces = self._marks.current(self._arrangement.lines(index))
        return bool(pieces) and any(row and row[0] == (index, pieces[0].row) for row in self._rows)

    def on_resize(self) -> None:
        self._brush = None
        self._has_landed &= not self._shows_the_match()
        self._settle()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._brush = None
        if self.is_mounted:
            self.call_later(self._settle)

    def on_mount(self) -> None:
        self.watch(self.vertical_scrollbar, "window_virtual_size", self._place_thumb, init=False)

    def _place_thumb(self) -> None:
        """A layout gives the scrollbar the true height, and so it needs the true position too."""
        self.vertical_scrollbar.position = self.scroll_y

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        if not self._is_settling:
            self.is_following = round(new_value) >= self.max_scroll_y
            self._settle()

    def _settle(self) -> None:
        """Lay out what is in or near view, keep the reader's place, and repaint the rows that changed."""
        layout, (width, height) = self._arrangement, self.size
        if not (width and height):
            return
        layout.set_look(max(10, min(self._text_width - 2 * MARGIN, WIDEST)), self._current_brush().palette)
        is_landing, self._has_landed = not self._has_landed, True
        if is_landing and self._marks and self._marks.item in layout.items:
            top = self._landing(self._marks, height)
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
        rows = [*visible, *spare] if self.starts_at_the_top else [*spare, *visible]
        changed = [y for y, row in enumerate(rows) if self._rows[y : y + 1] != [row]]
        self._rows = rows
        if changed:
            self.refresh(Region(0, changed[0], width, changed[-1] - changed[0] + 1))

    def _move(self, top: int, total: int) -> None:
        # Assigning virtual_size would lay out the whole screen for every new row. Only the scrollbar depends on it.
        self.set_reactive(Widget.virtual_size, Size(0, total))
        bar, height = self.vertical_scrollbar, self.size.height
        # While the end is followed, the thumb only shrinks, and is worth a repaint when it has done so visibly.
        was_at_end = bar.position + height == bar.window_virtual_size
        if not (was_at_end and top + height == total and 1 <= total / bar.window_virtual_size < 1.1):
            bar.window_virtual_size, bar.window_size, bar.position = total, height, top
        if top != round(self.scroll_y):
            self._is_settling = True
            self.scroll_target_y = self.scroll_y = top
            self._is_settling = False

    def render_lines(self, crop: Region) -> list[Strip]:
        if not self.is_attached:  # One that has just been removed can still be in the frame that is being drawn.
            return [Strip.blank(crop.width)] * crop.height
        width, selection = self._text_width, self.text_selection
        if width != self._current_brush().width:  # A paint can come before the resize event does.
            self._brush = None
        strips = [self._strip(y, selection) for y in crop.line_range]
        if crop.x or crop.right < width:
            return [strip.crop(crop.x, crop.right) for strip in strips]
        return strips

    def render_line(self, y: int) -> Strip:
        """Textual calls this only to find the text under the mouse."""
        row = self._row(y)
        return self._strip(y, None).apply_offsets(-MARGIN, _selection_y(row[0]) if row else 0)

    def _row(self, y: int) -> tuple[Place, Line] | None:
        return self._rows[y] if 0 <= y < len(self._rows) else None

    def _strip(self, y: int, selection: Selection | None) -> Strip:
        brush, row = self._current_brush(), self._row(y)
        if row is None:
            return brush.paint(())
        place, line = row
        if selection and (span := selection.get_span(_selection_y(place))):
            return brush.paint(_with_selection(line, *span, brush.palette), line.fill)
        marks, (index, number) = self._marks, place
        is_own = bool(marks and self.items[index : index + 1] == [marks.item])
        if marks and (is_own or marks.everywhere) and index < len(self.items):
            lines = self._arrangement.lines(index)
            if lines[number : number + 1] == [line]:
                spans = marks.painted(lines, number, is_own, brush.palette.found, brush.palette.current)
                return brush.paint(spans, line.fill, has_edge=is_own and bool(number or line.spans))
        return brush.paint(line.spans, line.fill)

    @property
    def _text_width(self) -> int:
        """Strips end at the scrollbar, so that the compositor has no need to cut them."""
        return max(1, self.size.width - self.styles.scrollbar_size_vertical)

    def _current_brush(self) -> StripCache:
        if self._brush is None:
            filters = self.get_line_filters()
            self._brush = StripCache(self._text_width, palette_of(self), filters, self.background_colors[1])
        return self._brush

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        first = selection.start.y // _ROWS_PER_ITEM if selection.start else 0
        last = selection.end.y // _ROWS_PER_ITEM if selection.end else len(self.items)
        parts: list[str] = []
        for index in range(first, min(last + 1, len(self.items))):
            for row, line in enumerate(self._arrangement.lines(index)):
                if line.margin is not None and (span := selection.get_span(_selection_y((index, row)))):
                    parts += [line.joint * bool(parts), line.copied(span[0], None if span[1] == -1 else span[1])]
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
            self.post_message(self.Chosen(Copy("the message", lambda: item.text)))
        elif isinstance(action, Toggle):
            self._toggle(item, action.part)
        elif action:
            self.post_message(self.Chosen(action))
        elif event.chain == 2:
            ends = Offset(0, _selection_y((index, 0))), Offset(WIDEST, _selection_y((index + 1, -1)))
            self.screen.selections = {self: Selection(*ends)}

    def _toggle(self, item: Item, part: int | None) -> None:
        """Keep the clicked row where it is, even if that leaves the end, unless it would unfold out of sight."""
        if isinstance(item, PromptItem) and part is not None:
            is_open = item.toggle(part)
        else:
            is_open = item.is_open = not item.is_open
        self.is_following = False
        self.redraw(item)
        index = self.items.index(item)
        top, bottom = (self._arrangement.top_of(each) for each in (index, index + 1))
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
