"""The Textual App: themes, the command palette, and the first handling of each key."""

import asyncio
import gc
from collections.abc import Sequence
from functools import partial

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.screen import Screen

from tuffy_tui.app.chats import ChatManager
from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Notice
from tuffy_tui.ui.commands.general import QUIT_QUESTION
from tuffy_tui.ui.commands.registry import COMMANDS
from tuffy_tui.ui.composer.paste_detection import QUIET_SECONDS, PasteDetector
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.screen import BREAKPOINTS, ChatScreen
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.textual_patches import PatchedApp
from tuffy_tui.ui.themes import THEMES
from tuffy_tui.ui.widgets import TextBox
from tuffy_tui.ui.workers import WorkFailed, start_worker

SECONDS_FOR_EARLY_KEYS = 0.1
# Most of all rules, and none that the first frame needs.
_LATER_STYLES = [STYLES / "transcript.tcss", STYLES / "dialogs.tcss", STYLES / "picker.tcss"]


class TuffyApp(PatchedApp, inherit_bindings=False):
    TITLE = "Tuffy"
    CSS_PATH = sorted(set(STYLES.glob("*.tcss")).difference(_LATER_STYLES))
    ENABLE_COMMAND_PALETTE = False  # That would bind Ctrl+P, whatever config.toml says.
    PAUSE_GC_ON_SCROLL = True

    def __init__(self, chats: ChatManager) -> None:
        super().__init__()
        self.use_command_palette = True
        self.chats = chats
        chats.start_worker = partial(start_worker, self, group="chats", exit_on_error=False)
        self._paste_detector = PasteDetector()
        for theme in THEMES:
            self.register_theme(theme)
        # Assigning a theme parses every stylesheet again, which the default one can spare the launch.
        self.set_reactive(App.theme, THEMES[0].name)
        self.stylesheet.set_variables(self.get_css_variables())
        self._launch_notices: list[Notice] = []
        if (wanted := chats.current.config.settings.theme) and wanted in self.available_themes:
            self.theme = wanted
        elif wanted:
            remedy = suggestion(wanted, list(self.available_themes)) or "/theme lists them."
            self._launch_notices.append(
                Notice(f"config.toml names the theme {wanted}, which does not exist.", remedy, "error")
            )

    def get_default_screen(self) -> Screen[None]:
        self.chat_screen = ChatScreen(self.chats, COMMANDS)
        # Textual would add this class after mounting, and style every widget a second time.
        self.chat_screen.add_class([name for width, name in BREAKPOINTS if width <= self.size.width][-1], update=False)
        return self.chat_screen

    def on_ready(self) -> None:
        """After the first frame, leave a moment for keys that were typed ahead, and then load everything else."""
        self.chats.load_first_history()
        self.set_timer(SECONDS_FOR_EARLY_KEYS, self.start_work)

    async def start_work(self) -> None:
        self.stylesheet.read_all(list(_LATER_STYLES))
        self.stylesheet.parse()
        if self.screen is not self.chat_screen:
            self.stylesheet.update(self.screen)
        await self.chat_screen.fill_in()
        gc.freeze()  # What exists now lives until exit, and need not be walked by every collection.
        gc.enable()
        self.chats.start(self._launch_notices)

    async def on_unmount(self) -> None:
        if self.chat_screen.voice:
            await self.chat_screen.voice.close()
        await self.chats.close()

    def action_command_palette(self) -> None:
        from tuffy_tui.ui.command_palette import SafeCommandPalette, SlashCommands

        if not isinstance(self.screen, SafeCommandPalette):
            self.push_screen(SafeCommandPalette([SlashCommands], id="--command-palette"))

    def on_work_failed(self, event: WorkFailed) -> None:
        if isinstance(event.error, TuffyError):
            self.chat_screen.toast(str(event.error), "warning")
        else:
            bug = report_bug(event.error, self.chats.services.paths)
            self.chats.current.emit(Notice(bug.cause, bug.remedy, "error"))

    async def on_event(self, event: events.Event) -> None:
        """Filter input, and catch a paste that comes as keys before each of them costs a repaint."""
        if isinstance(event, events.InputEvent | events.Paste) and not self.screen_stack:
            return  # It was queued behind a quit.
        if isinstance(event, events.Key) and event.is_forwarded and not self.screen.is_mounted:
            return  # The last screen passed it on, and this one's bindings have no widgets to act on yet.
        action = KEYS.action(event.key) if isinstance(event, events.Key) and not event.is_forwarded else ""
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and self.chat_screen.voice:
            self.chat_screen.voice.notice_key(event)
        if action and isinstance(event, events.Key) and event.is_printable:
            event.character = None  # Alt with a letter would also type it.
        if action == "quit" and self.screen is not self.chat_screen:
            self.exit() if self.screen.id == QUIT_QUESTION else self.chat_screen.action_command("/quit")
            return
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen is self.chat_screen:
            if self._paste_detector.ends_with(event):
                await self._release_keys()
            was_holding = self._paste_detector.is_holding
            if self._paste_detector.hold(event):
                if not was_holding:
                    self._watch_for_quiet()
                return
        elif isinstance(event, events.Paste) and not event.is_forwarded:
            await self._release_keys()
        await self._pass_on(event)

    async def _pass_on(self, event: events.Event) -> None:
        """Dispatch an event. If it may start a command, wait, or the keys after Ctrl+N could reach the old chat."""
        action = KEYS.action(event.key) if isinstance(event, events.Key) and not event.is_forwarded else ""
        may_be_a_command = (action == "send" or action in COMMANDS) and self.screen is self.chat_screen
        is_a_control_key = isinstance(event, events.Key) and not (event.is_forwarded or event.is_printable)
        if is_a_control_key and self.screen is not self.chat_screen and isinstance(self.focused, TextBox):
            await self._wait_for([self.focused])  # A dialog's Ctrl+S acts at once, and would overtake typed text.
        await super().on_event(event)
        if may_be_a_command:
            await self._wait_for((self.chat_screen.focused or self.chat_screen).ancestors_with_self)

    async def _wait_for(self, nodes: Sequence[DOMNode]) -> None:
        """Wait until each widget in turn has handled the input so far, or has been removed."""
        for node in nodes:
            passed = asyncio.get_running_loop().create_future()
            if node is not self and node.is_running and node.call_later(passed.set_result, None):
                await asyncio.wait([passed, node.task], return_when=asyncio.FIRST_COMPLETED)

    def _watch_for_quiet(self) -> None:
        # By way of the message queue, so that keys which have arrived meanwhile are seen first.
        self.set_timer(QUIET_SECONDS, partial(self.call_later, self._release_if_quiet))

    async def _release_if_quiet(self) -> None:
        if self._paste_detector.is_quiet():
            await self._release_keys()
        elif self._paste_detector.is_holding:
            self._watch_for_quiet()

    async def _release_keys(self) -> None:
        for event in self._paste_detector.release():
            if self.screen_stack:  # One of them may have quit.
                await self._pass_on(event)
