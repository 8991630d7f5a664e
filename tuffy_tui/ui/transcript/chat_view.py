"""The pane that shows one chat."""

from tuffy_tui.app.channel import ChatChannel
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.updates import ChatOpened, EventBatch, Reveal, Update
from tuffy_tui.ui.transcript.feed import Feed
from tuffy_tui.ui.transcript.widget import Transcript


class ChatView(Transcript):
    """A transcript that follows a chat or a side of a comparison. The screen's clock calls `feed.draw`."""

    def __init__(self, chat: Chat, side: ChatChannel | None = None) -> None:
        """With no `side` it stays empty until `show_chat` is called."""
        super().__init__(starts_at_the_top=bool(side))
        self.feed = Feed(self, chat.config.folder, unfold_reasoning=chat.config.launch.verbose, is_compared=bool(side))
        self._side = side
        self._chat: ChatChannel | None = None

    def on_mount(self) -> None:
        if self._side:
            self.show_chat(self._side)

    def on_unmount(self) -> None:
        self.show_chat(None)

    def show_chat(self, chat: ChatChannel | None) -> None:
        if self._chat:
            self._chat.unsubscribe(self._queue)
        self._chat = chat
        if chat:
            chat.subscribe(self._queue)

    def _queue(self, update: Update) -> None:
        """Use the screen's queue, so that the transcript keeps in step with the status and the questions."""
        if self.is_attached:  # A chat may still be opening while the app quits.
            self.screen.call_later(self._apply, update)

    def _apply(self, update: Update) -> None:
        if not self.is_attached:
            return
        match update:
            case ChatOpened():
                self.feed.tokens = update.tokens
                self.feed.open(update.entries, update.others, update.folder)
            case EventBatch():
                for event in update.take():
                    self.feed.take(event)
            case Reveal():
                self.reveal(update.entry, update.query)
