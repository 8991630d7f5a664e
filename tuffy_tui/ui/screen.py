"""The one screen. It lays out the panes, and passes keys and messages to whoever they are for."""

import asyncio
import time
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.events import Key, MouseDown, ScreenResume
from textual.notifications import SeverityLevel
from textual.style import Style

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Moved, Notice, Progress, Recorded, Result
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.commands import table as commands
from tuffy_tui.ui.commands.branches import cancel_edit
from tuffy_tui.ui.composer.completions import Completions
from tuffy_tui.ui.composer.composer import Composer
from tuffy_tui.ui.conductor import Conductor
from tuffy_tui.ui.desk import Desk
from tuffy_tui.ui.downloads import Downloads
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.messages import (
    ApprovalWanted,
    ChoiceWanted,
    Happened,
    News,
    Opened,
    Returned,
    Sought,
    TakenBack,
    Withdrawn,
)
from tuffy_tui.ui.questions import Questions
from tuffy_tui.ui.shortcuts import Shortcuts
from tuffy_tui.ui.status.display import StatusDisplay
from tuffy_tui.ui.transcript.feed import Feed
from tuffy_tui.ui.transcript.items import NoticeItem
from tuffy_tui.ui.transcript.lines import Copy, OpenLink, RunCommand
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import Column, CommandChosen, Readout, SteadyScreen
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.composer.attacher import Attacher
    from tuffy_tui.ui.dialog import Dialog
    from tuffy_tui.ui.transcript.find import FindBar
    from tuffy_tui.ui.voice.control import VoiceControl

BREAKPOINTS = [(0, "-narrow"), (80, "-slim"), (110, "-normal"), (150, "-wide")]
_FRAMES_PER_SECOND = 13
_FRAMES_PER_FIGURE = 5
_SECONDS_FOR_A_SECOND_PRESS = 2
_SECONDS_TO_REACH_A_TOAST = 8


class ChatScreen(SteadyScreen[None]):
    BLANK = True
    AUTO_FOCUS = "Composer"
    HORIZONTAL_BREAKPOINTS = BREAKPOINTS
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", show=False),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
    ]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(classes="" if runtime.settings.sidebar else "-sidebar-hidden")
        self.desk: Desk = Desk(runtime, self, self._wind_up)
        self.downloads = Downloads(self.desk)
        self.asker = Questions(self)
        self.gauges = StatusDisplay(self.desk, self.downloads, lambda: self.asker.is_waiting and not self.is_listening)
        self.transcript = Transcript(lambda error: report_bug(error, runtime.paths))
        self.feed = Feed(self.transcript, runtime.folder, unfold_reasoning=runtime.launch.verbose)
        self._completions = Completions()
        self.composer = Composer(
            self._completions, lambda text: commands.complete(self, text), self.conductor.history, lambda: self.attacher
        )
        self.shortcuts = Shortcuts(self)
        self.find_bar: FindBar | None = None
        self._is_filled_in = False
        self._frames = 0
        self._is_reading = False  # Then only the spinner moves, and the model needs the processor.
        self._nudged = ""
        self._rule = ("", "")
        self._toast_command = ""
        self._interrupted_at = float("-inf")

    @property
    def conductor(self) -> Conductor:
        return self.desk.current

    @cached_property
    def attacher(self) -> "Attacher":
        from tuffy_tui.ui.composer.attacher import Attacher

        return Attacher(self)

    @property
    def voice(self) -> "VoiceControl | None":
        """`None` until it is first asked for."""
        return self.gauges.voice

    @property
    def is_listening(self) -> bool:
        return bool(self.voice and self.voice.is_listening)

    async def start_voice(self) -> "VoiceControl":
        module = await asyncio.to_thread(import_module, "tuffy_tui.ui.voice.control")
        self.gauges.voice = control = self.voice or module.VoiceControl(self)
        return control

    def compose(self) -> ComposeResult:
        with Column(id="chat"):
            yield self.gauges.header
            with Column(id="stage"):
                yield self.transcript
            yield self.gauges.queue
            with Horizontal(id="prompt"):
                yield Readout(Content("❯"), id="caret")
                yield self.composer
            yield self.gauges.status_line
            yield Horizontal(id="hints")
        yield self.gauges.sidebar

    async def fill_in(self) -> None:
        """Mount what the prompt can do without, once it is up."""
        from tuffy_tui.ui.panes import PANES

        self._panes = [pane(self.desk) for pane in PANES]
        with self.app.batch_update():
            await self.query_one("#hints").mount_all(self.shortcuts.hints())
            await self.query_one("#prompt").mount(self.attacher.tray)
            await self.query_one("#stage").mount(self._completions)
            await self.gauges.sidebar.fill_in()
            for pane in self._panes:
                await self.mount(pane, before=0 if pane.SIDE == "left" else None)
        self._is_filled_in = True

    def reread_store(self) -> None:
        for pane in self._panes:
            pane.reread()

    def on_mount(self) -> None:
        self._clock = self.set_interval(1 / _FRAMES_PER_SECOND, self._frame, pause=True)

    def on_screen_resume(self, event: ScreenResume) -> None:
        event.refresh_styles &= bool(self.stack_updates)  # At launch, each widget has only just been styled.
        self.on_changed()

    def on_resize(self) -> None:
        self.call_after_refresh(self.on_changed)

    def _frame(self) -> None:
        self._frames += 1
        if self._is_reading and self._frames % _FRAMES_PER_FIGURE:
            return
        self.feed.draw()
        self.gauges.show_activity()
        if self._frames % _FRAMES_PER_FIGURE == 0:
            self.gauges.show_figures()

    def on_happened(self, message: Happened) -> None:
        events = message.take()
        for event in events:
            self.feed.take(event)
            self.gauges.take(event)
            if self.voice:
                self.voice.take(event)
            self._is_reading = isinstance(event, Progress) and event.stage == "reading"
        if any(isinstance(event, Recorded | Moved | Result) for event in events):
            self.on_changed()
            self._find_again()
        if any(isinstance(event, Result) and event.outcome != "interrupted" for event in events):
            self.asker.ring_if_away()

    def on_changed(self) -> None:
        if not self._is_filled_in:
            return
        self.shortcuts.follow_settings()
        gauges = self.gauges
        if self.voice:
            self.voice.follow()
        status = gauges.show_all()
        for pane in self._panes:
            pane.show()
        self.attacher.tray.follow(status.context)
        self.on_transcript_moved()
        self._clock.resume() if gauges.is_busy else self._clock.pause()
        if gauges.needs_first_model and not self.downloads.machine:
            start_worker(self.app, self.downloads.size_up_machine)
        self.feed.welcome(status.model, abbreviated(self.conductor.runtime.folder), gauges.offer)
        if not gauges.is_busy and status.health.nudge != self._nudged:
            self._nudged = status.health.nudge
            if self._nudged and not gauges.sidebar.display:
                label, command = gauges.way_out(status)
                self.transcript.add(NoticeItem(Notice(self._nudged, level="warning"), (label, RunCommand(command))))

    def on_transcript_moved(self) -> None:
        prompt, mode = self.query_one("#prompt"), self.conductor.runtime.mode
        below = [f"↓ more below · {KEYS.label('bottom').lower()}".rstrip(" ·")] * self.transcript.has_more_below
        others, command = self.gauges.elsewhere()
        parts = [*self.gauges.modes(), *below, others, *self.gauges.standing()]  # A narrow rule loses its last words.
        title = Content(" · ".join(filter(None, parts))).pad(1, 1) if any(parts) else Content()
        if (title.plain, command) != self._rule:
            start, link = title.plain.find(others), Style.from_meta({"command": command})
            self._rule, prompt.border_title = (title.plain, command), title.stylize(link, start, start + len(others))
            prompt.set_classes(f"-{mode}")

    def _wind_up(self) -> None:
        """What is on its way into this chat's draft must not land in another's."""
        if self.attacher.stop():
            self.toast("Stopped what was being attached. Any output so far is in that chat's draft.")
        self.note_draft()

    def on_opened(self, message: Opened) -> None:
        self.feed.open(message.entries, message.others, message.folder)
        self.gauges.forget_activity()
        self._is_reading = False
        if message.left_behind:
            self.composer.leave_behind(message.left_behind)
        if message.draft:
            self.composer.put_back(message.draft)
        self.attacher.forget_removed()
        self.desk.unseen_openings -= 1
        self.note_draft()
        self.on_changed()
        self._find_again()

    def _find_again(self) -> None:
        if self.find_bar:
            self.find_bar.search()

    def on_sought(self, message: Sought) -> None:
        self.transcript.reveal(message.entry, message.query)

    def on_news(self, message: News) -> None:
        self.toast(message.text, command=f"/resume {message.session}")
        self.asker.ring_if_away()

    def on_taken_back(self, message: TakenBack) -> None:
        self.composer.take_back(message.text, is_edit=message.is_edit)

    def on_withdrawn(self, message: Withdrawn) -> None:
        self.composer.withdraw(message.text)

    def on_returned(self, message: Returned) -> None:
        message.has_arrived = True
        self.composer.put_back(message.text)

    def on_choice_wanted(self, message: ChoiceWanted) -> None:
        self.asker.choose(message)
        if self.voice:
            self.voice.note_question()

    def on_approval_wanted(self, message: ApprovalWanted) -> None:
        self.asker.approve(message)
        if self.voice:
            self.voice.note_question()

    def on_text_area_changed(self) -> None:
        self.asker.note_typing()
        self.note_draft()
        self.attacher.tray.draw()

    def note_draft(self) -> None:
        composer = self.composer
        if not self.desk.unseen_openings:  # Otherwise the box does not hold this chat's draft yet.
            self.conductor.note_draft(composer.draft, None if composer.holds_a_command else composer.message)

    def on_composer_submitted(self, message: Composer.Submitted) -> None:
        if message in self.composer.under_way:
            self.composer.under_way.remove(message)
        self.note_draft()
        if message.is_a_command and commands.is_shell_line(message.text):
            self.attacher.run_command(message.text[1:].strip())
            return
        if message.is_a_command:
            self.action_command(message.text, was_typed=True)
            return
        if offer := self.gauges.offer:
            self.action_command(f"/get {offer.id}")
        if message.text.strip():
            self.conductor.send(message.text.rstrip())
            self.transcript.follow()
        elif self.voice:
            self.voice.finish()

    def on_option_list_option_selected(self) -> None:
        self.composer.submit()

    def on_command_chosen(self, message: CommandChosen) -> None:
        if not self.shortcuts.perform(message.line):
            self.action_command(message.line)

    def on_mouse_down(self, event: MouseDown) -> None:
        """A toast has gone before its click could get here."""
        is_on_toast = any(toast.region.contains_point(event.screen_offset) for toast in self.query("Toast"))
        if line := self._toast_command if is_on_toast else event.style.meta.get("command"):
            self.action_command(line)

    def on_key(self, event: Key) -> None:
        if self.shortcuts.perform(KEYS.action(event.key)):
            event.stop()
            event.prevent_default()

    def on_transcript_chosen(self, message: Transcript.Chosen) -> None:
        match message.action:
            case Copy(what, text):
                start_worker(self, self.copy, text(), what)
            case OpenLink(url):
                start_worker(self, self._open_link, url)
            case RunCommand(line):
                self.action_command(line)

    def action_command(self, line: str, was_typed: bool = False) -> None:
        async def run() -> None:
            try:
                command, argument = commands.parse(line)
                await command.run(self, argument)
            except TuffyError as error:
                self.toast(str(error), "warning")
                if was_typed and not self.composer.text:
                    self.composer.set_text(line)

        start_worker(self.app, run, group="command", exit_on_error=False)

    def toast(self, text: str, severity: SeverityLevel = "information", command: str = "") -> None:
        """Passing news, which runs `command` if it is clicked. There is one at a time, since they cover the chat."""
        self._toast_command = command
        self.app.clear_notifications()
        for rack in self.query("ToastRack"):  # It stays clear of the draft, however tall that is.
            rack.styles.margin = (0, 0, max(4, self.query_one("#prompt").outer_size.height + 2), 0)
        seconds = max(_SECONDS_TO_REACH_A_TOAST if command else 2, len(text) / 15)
        self.notify(printable(text), severity=severity, timeout=seconds, markup=False)

    def open_dialog(self, dialog: "Dialog") -> None:
        if self.is_active:
            self.app.push_screen(dialog, lambda line: self.action_command(line) if line else None)

    def action_stop(self) -> None:
        if (self.find_bar and self.find_bar.close()) or (self.voice and self.voice.stop()) or self.attacher.stop():
            return
        if self.conductor.running or not self.downloads.progress:
            self.conductor.stop()
            cancel_edit(self.conductor)
        else:
            self.app.workers.cancel_group(self.app, "download")
            self.conductor.return_waiting()

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text() or self.composer.selected_text:
            start_worker(self, self.copy, selected, "the selection")
            self.clear_selection()
            self.composer.move_cursor(self.composer.cursor_location)
        elif self.gauges.is_busy or self.attacher.errands or (self.find_bar and self.find_bar.display):
            self.action_stop()
        elif self.voice and self.voice.was_hushed:
            return
        elif self.composer.text:
            self.composer.set_text("")
        elif self.composer.attachments:
            self.attacher.remove(*range(len(self.composer.attachments)))
        elif time.monotonic() - self._interrupted_at < _SECONDS_FOR_A_SECOND_PRESS:
            self.action_command("/quit")
        else:
            self._interrupted_at = time.monotonic()
            self.toast("Press Ctrl+C again to quit.")

    async def copy(self, text: str, what: str) -> None:
        from tuffy_tui.ui import desktop

        self.app.copy_to_clipboard(text)
        self.toast(await desktop.copy(text, what))

    async def _open_link(self, url: str) -> None:
        from tuffy_tui.ui import desktop

        if not await desktop.open_link(url):
            await self.copy(url, "the link")
