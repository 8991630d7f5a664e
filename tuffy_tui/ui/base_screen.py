"""The part of the chat screen that its helpers work with: the transcript, the composer, toasts and dialogs."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textual.events import MouseDown
from textual.notifications import SeverityLevel

from tuffy_tui.app.chat import Chat
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.commands.command import Command, parse
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.custom import custom_commands
from tuffy_tui.app.commands.views import View
from tuffy_tui.app.downloads import Downloads
from tuffy_tui.core.attachments import joined
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.composer.composer import Composer
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.transcript.chat_view import ChatView
from tuffy_tui.ui.transcript.feed import Feed
from tuffy_tui.ui.widgets import SafeSelectionScreen
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.dialog import Dialog

_SECONDS_TO_REACH_A_TOAST = 8


class BaseChatScreen(SafeSelectionScreen[None]):
    """The `FrontEnd` of the slash commands. Each of `commands` takes the screen as its context."""

    composer: Composer

    def __init__(self, chats: ChatManager, commands: Mapping[str, Command[Any]]) -> None:
        config = chats.current.config
        super().__init__(classes="" if config.settings.sidebar else "-sidebar-hidden")
        self.chats = chats
        self.commands = commands
        self.downloads = Downloads(chats)
        self.context = CommandContext(chats, self.downloads, self)
        self.transcript = ChatView(chats.current)  # A saved chat may yet take the first one's place.
        self.answers: list[ChatView] = []  # The two sides of a comparison.
        self._toast_command = ""

    @property
    def chat(self) -> Chat:
        return self.chats.current

    @property
    def feed(self) -> Feed:
        return self.transcript.feed

    @property
    def custom_commands(self) -> dict[str, Command[Any]]:
        commands = custom_commands(self.chat, self.commands)
        return {name: command.adapted(lambda _: self.context) for name, command in commands.items()}

    def commands_for(self, text: str) -> Mapping[str, Command[Any]]:
        """The commands that a text could name. Each key press asks, so a message gets the quick answer."""
        return {**self.commands, **self.custom_commands} if text.startswith("/") else self.commands

    def reread_store(self) -> None:
        raise NotImplementedError

    def on_mouse_down(self, event: MouseDown) -> None:
        """Run a toast's or a link's command. A toast is gone before its click arrives, so this acts on the press."""
        is_on_toast = any(toast.region.contains_point(event.screen_offset) for toast in self.query("Toast"))
        if line := self._toast_command if is_on_toast else event.style.meta.get("command"):
            self.action_command(line)

    def action_command(self, line: str, was_typed: bool = False) -> None:
        async def run() -> None:
            try:
                command, argument = parse(line, self.commands_for(line))
                await command.run(self, argument)
            except TuffyError as error:
                self.toast(str(error), "warning")
                if was_typed and not self.composer.text:
                    self.composer.set_text(line)

        start_worker(self.app, run, group="command", exit_on_error=False)

    def toast(self, text: str, severity: SeverityLevel = "information", command: str = "") -> None:
        """Show a passing message, which runs `command` if it is clicked. It replaces the one before."""
        self._toast_command = command
        self.app.clear_notifications()
        for rack in self.query("ToastRack"):  # It stays clear of the draft, however tall that is.
            rack.styles.margin = (0, 0, max(4, self.query_one("#prompt").outer_size.height + 2), 0)
        seconds = max(_SECONDS_TO_REACH_A_TOAST if command else 2, len(text) / 15)
        self.notify(printable(text), severity=severity, timeout=seconds, markup=False)

    def open_dialog(self, dialog: "Dialog") -> None:
        if self.is_active:
            self.app.push_screen(dialog, lambda line: self.action_command(line) if line else None)

    def present(self, view: View) -> None:
        from tuffy_tui.ui.views import dialog_for

        self.open_dialog(dialog_for(view, self.context))

    async def choose(self, heading: str, text: str, answers: Sequence[str]) -> str | None:
        from tuffy_tui.ui.choice import ChoiceDialog

        return await self.app.push_screen_wait(ChoiceDialog(heading, text, answers))

    async def ask_line(self, heading: str, value: str, note: str = "") -> str:
        from tuffy_tui.ui.browsing.line_dialog import LineDialog

        return await self.app.push_screen_wait(LineDialog(heading, value, note)) or ""

    def key_for(self, action: str) -> str:
        return KEYS.label(action)

    def draft_text(self) -> str:
        return self.composer.draft

    def with_attachments(self, text: str) -> str:
        message = joined(self.composer.attachments, text)
        self.composer.set_attachments(())
        return message

    def follow_reply(self) -> None:
        self.transcript.follow()

    async def copy(self, text: str, what: str) -> None:
        from tuffy_tui.ui import desktop

        self.app.copy_to_clipboard(text)
        self.toast(await asyncio.to_thread(desktop.copy, text, what))

    async def open_link(self, url: str) -> None:
        from tuffy_tui.ui import desktop

        if not await asyncio.to_thread(desktop.open_link, url):
            await self.copy(url, "the link")
