"""The panes beside the chat, which are mounted once the prompt is up."""

from tuffy_tui.ui.pane import Pane
from tuffy_tui.ui.saved_chats.recent import RecentPane

PANES: tuple[type[Pane], ...] = (RecentPane,)
