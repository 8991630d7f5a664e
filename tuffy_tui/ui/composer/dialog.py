"""Reading the draft's attachments in full."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Button, OptionList

from tuffy_tui.core.attachments import Attachment, label, size_of
from tuffy_tui.core.pictures import image_of
from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.attacher import Attacher
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.tools.page import Page, PageDialog
from tuffy_tui.ui.transcript.illustrated import PreviewSource
from tuffy_tui.ui.transcript.tool_items import PictureItem, TextItem
from tuffy_tui.ui.widgets import MUTED, bindings

_MOST_IN_THE_BOX = 200_000


class AttachmentsDialog(PageDialog):
    CSS_PATH = STYLES / "screens" / "composing.tcss"
    heading = "Attached to your message"
    hint = "↑↓ attachments · pgup pgdn text · esc to close"
    BINDINGS = bindings({"delete,backspace": "remove", "e": "unfold"})

    def __init__(self, screen: BaseChatScreen, attacher: Attacher, place: int) -> None:
        super().__init__()
        self._chat_screen, self._attacher, self._first = screen, attacher, place
        self._listed = list(screen.composer.attachments)
        self._list = OptionList(*map(self._row, self._listed), compact=True)
        self._page: Page = Page("")

    def contents(self) -> ComposeResult:
        yield self._list
        with Vertical(id="text"):
            yield self._page
        with Horizontal(id="buttons"):
            yield Button("Remove (del)", id="remove", compact=True)
            yield Button("Edit as text (e)", id="unfold", compact=True)

    def on_mount(self) -> None:
        self._list.highlighted = self._first

    def on_option_list_option_highlighted(self) -> None:
        self._turn_page()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_remove() if event.button.id == "remove" else self.action_unfold()

    def action_remove(self) -> None:
        if (place := self._place()) is None:
            return
        self._attacher.remove(place)
        del self._listed[(row := self._list.highlighted or 0)]
        self._list.remove_option_at_index(row)
        self._turn_page() if self._listed else self.dismiss()

    def action_unfold(self) -> None:
        if (place := self._place()) is None:
            return
        composer = self._chat_screen.composer
        if (kind := composer.attachments[place].kind) in ("image", "documents"):
            self._chat_screen.toast(
                f"{'A picture' if kind == 'image' else 'An index'} cannot be edited as text.", "warning"
            )
            return
        if len(text := composer.attachments[place].text) > _MOST_IN_THE_BOX:
            self._chat_screen.toast(f"The box holds {counted(_MOST_IN_THE_BOX, 'character')} at most.", "warning")
            return
        composer.set_attachments([each for at, each in enumerate(composer.attachments) if at != place])
        composer.set_text("\n\n".join(filter(None, [text, composer.text])))
        self.dismiss()

    def _place(self) -> int | None:
        """The highlighted attachment's index in the draft, which can change behind this dialog."""
        attachments = self._chat_screen.composer.attachments
        chosen = self._listed[self._list.highlighted or 0] if self._listed and self.is_active else None
        return next((place for place, each in enumerate(attachments) if each is chosen), None)

    def _turn_page(self) -> None:
        if self._listed:
            chosen = self._listed[self._list.highlighted or 0]
            self.query_one("#unfold").display = chosen.kind not in ("image", "documents")
            self._page.turn_to(self._picture(chosen) if chosen.kind == "image" else TextItem(chosen.text))

    def _picture(self, attachment: Attachment) -> PictureItem:
        item = PictureItem(image_of(attachment))
        item.preview_source = PreviewSource(
            self._attacher.previews, lambda _: self._turn_page() if self.is_attached else None
        )
        return item

    def _row(self, attachment: Attachment) -> Content:
        detail = f"  {size_of(attachment)} · {self._attacher.bar.costs.of(attachment)}"
        return Content.assemble(one_line(label(attachment)), (detail, MUTED))
