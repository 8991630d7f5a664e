"""The one screen. It lays out the panes, and passes keys and messages to whoever they are for."""

import asyncio
import time
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.events import Key, ScreenResume
from textual.style import Style

from tuffy_tui.app.chat_status import modes_of, takes_every_core
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.commands.branches import cancel_edit
from tuffy_tui.app.commands.command import Command, is_shell_line
from tuffy_tui.app.jobs import Submission
from tuffy_tui.app.updates import (
    ApprovalWanted,
    BackgroundAlert,
    ChatOpened,
    ChoiceWanted,
    DraftUpdate,
    EventBatch,
    MessageUndone,
    StateChanged,
    UndoCancelled,
    UnsentReturned,
    Update,
)
from tuffy_tui.core.events import Moved, Notice, Progress, Recorded, Result
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.composer import Composer
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.questions import Questions
from tuffy_tui.ui.shortcuts import Shortcuts
from tuffy_tui.ui.status.display import StatusDisplay
from tuffy_tui.ui.transcript.items import NoticeItem
from tuffy_tui.ui.transcript.lines import Copy, OpenLink, RunCommand
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.welcome import Welcome
from tuffy_tui.ui.widgets import Column, CommandChosen, Readout, bindings
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.comparison import ComparisonPanes
    from tuffy_tui.ui.composer.attacher import Attacher
    from tuffy_tui.ui.transcript.find import FindBar
    from tuffy_tui.ui.voice.control import VoiceControl

BREAKPOINTS = [(0, "-narrow"), (80, "-slim"), (110, "-normal"), (150, "-wide")]
_FRAMES_PER_SECOND = 13
_FRAMES_PER_FIGURE, _FRAMES_PER_FIGURE_IN_A_TURN = 6, 18
_SECONDS_FOR_A_SECOND_PRESS = 2


class ChatScreen(BaseChatScreen):
    BLANK = True
    AUTO_FOCUS = "Composer"
    HORIZONTAL_BREAKPOINTS = BREAKPOINTS
    BINDINGS = bindings({"escape": "stop"}) + bindings({"ctrl+c": "interrupt"}, priority=True)

    def __init__(self, chats: ChatManager, commands: Mapping[str, Command["ChatScreen"]]) -> None:
        super().__init__(chats, commands)
        self.composer = Composer(chats.sent_messages, self)
        chats.subscribe(self._receive, self._before_leaving)
        self.questions = Questions(self, lambda: self.is_listening)
        self.status_display = StatusDisplay(
            chats, self.downloads, lambda: self.questions.is_waiting and not self.is_listening
        )
        self.shortcuts = Shortcuts(self, self.questions)
        self.welcome = Welcome(self)
        self.find_bar: FindBar | None = None
        self._comparison_panes: ComparisonPanes | None = None
        self._is_filled_in = False
        self._frames = 0
        self._is_prefilling = False  # Then frames are skipped: only the spinner moves, and the model needs the CPU.
        self._shown_advice = ""
        self._mode_line = ("", "")
        self._interrupted_at = float("-inf")

    @cached_property
    def attacher(self) -> "Attacher":
        from tuffy_tui.ui.composer.attacher import Attacher

        return Attacher(self)

    @property
    def has_attacher(self) -> bool:
        return "attacher" in vars(self)

    @property
    def voice(self) -> "VoiceControl | None":
        """The voice control, or `None` until it is first used."""
        return self.status_display.voice

    @property
    def is_listening(self) -> bool:
        return bool(self.voice and self.voice.is_listening)

    async def start_voice(self) -> "VoiceControl":
        module = await asyncio.to_thread(import_module, "tuffy_tui.ui.voice.control")
        self.status_display.voice = control = self.voice or module.VoiceControl(self, self.questions)
        return control

    def compose(self) -> ComposeResult:
        with Column(id="chat"):
            yield self.status_display.header
            yield Column(id="stage")
            yield self.status_display.queue
            with Horizontal(id="prompt"):
                yield Readout(Content("❯"), id="caret")
                yield self.composer
            yield self.status_display.status_line
            yield Horizontal(id="hints")
        yield self.status_display.sidebar

    async def fill_in(self) -> None:
        """Mount the widgets that the first frame does not need, as they have nothing to show until a chat opens."""
        from tuffy_tui.ui.saved_chats.recent import RecentPane

        self._recent_chats = RecentPane(self.chats)
        with self.app.batch_update():
            await self.query_one("#hints").mount_all(self.shortcuts.hints())
            await self.query_one("#prompt").mount(self.attacher.bar)
            await self.query_one("#stage").mount(self.transcript, self.composer.popup)
            await self.status_display.status_line.fill_in()
            await self.status_display.sidebar.fill_in()
            await self.mount(self._recent_chats, before=0)
        self._is_filled_in = True
        start_worker(self.app, self.downloads.follow_engine)

    def reread_store(self) -> None:
        if self._is_filled_in and self.is_running:  # An import can end before the launch has, or after a quit.
            self._recent_chats.reread()

    def on_mount(self) -> None:
        self._clock = self.set_interval(1 / _FRAMES_PER_SECOND, self._frame, pause=True)

    def on_screen_resume(self, event: ScreenResume) -> None:
        event.refresh_styles &= bool(self.stack_updates)  # At launch, each widget has only just been styled.
        self.show_state()

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_state)

    def _frame(self) -> None:
        self._frames += 1
        if self._is_prefilling and self._frames % _FRAMES_PER_FIGURE:
            return
        if self._frames % 2 and takes_every_core(self.chat):  # The model would stand still during each frame.
            return
        for view in (self.transcript, *self.answers):
            view.feed.draw()
        if self._comparison_panes:
            self._comparison_panes.show(self.attacher.previews)
        self.status_display.show_activity()
        if self._frames % (_FRAMES_PER_FIGURE_IN_A_TURN if self.chat.running else _FRAMES_PER_FIGURE) == 0:
            self.status_display.show_figures()

    def _receive(self, update: Update) -> None:
        """Change the composer at once, so that it always holds the current chat's draft. All else is queued."""
        match update:
            case ChatOpened():
                self.transcript.show_chat(self.chat)
                self._swap_draft(update)
            case MessageUndone():
                self.composer.take_back(update.text, is_edit=update.is_edit)
            case UndoCancelled():
                self.composer.withdraw(update.text)
            case UnsentReturned():
                self.composer.put_back(update.text)
        if isinstance(update, DraftUpdate):
            self.note_draft()
        else:
            self.call_later(self._apply, update)

    def _apply(self, update: Update) -> None:
        match update:
            case EventBatch():
                self._show_events(update)
            case StateChanged():
                self.show_state()
            case ChatOpened():
                self._show_chat()
            case BackgroundAlert():
                text = f"{update.text} Click to go there, or use {KEYS.label('resume')}."
                self.toast(text, command=f"/resume {update.session}")
                self.questions.ring_if_away()
            case ChoiceWanted() | ApprovalWanted():
                self.questions.choose(update) if isinstance(update, ChoiceWanted) else self.questions.approve(update)
                if self.voice:
                    self.voice.note_question()

    def _show_events(self, batch: EventBatch) -> None:
        events = batch.take()
        for event in events:
            self.status_display.take(event)
            if self.voice:
                self.voice.take(event)
            self._is_prefilling = isinstance(event, Progress) and event.stage == "reading"
        if any(isinstance(event, Recorded | Moved | Result) for event in events):
            self.show_state()
            self._find_again()
        if any(isinstance(event, Result) and event.outcome != "interrupted" for event in events):
            self.questions.ring_if_away()

    def show_state(self) -> None:
        if not self._is_filled_in:
            return
        self.shortcuts.follow_settings()
        if self.chat.comparison or self._comparison_panes:
            from tuffy_tui.ui.comparison import ComparisonPanes

            self._comparison_panes = self._comparison_panes or ComparisonPanes(self, self.questions.ring_if_away)
            self._comparison_panes.show(self.attacher.previews)
        status_display = self.status_display
        if self.voice:
            self.voice.follow()
        status = status_display.show_all()
        self._recent_chats.show()
        self.attacher.bar.follow(status.context)
        self._show_mode_line()
        self._clock.resume() if status_display.is_busy else self._clock.pause()
        if status_display.needs_first_model and not self.downloads.machine:
            start_worker(self.app, self.downloads.inspect_machine)
        self.welcome.show(status_display.offer)
        if not status_display.is_busy and status.health.nudge != self._shown_advice:
            self._shown_advice = status.health.nudge
            if self._shown_advice and not status_display.sidebar.display:
                label, command = status_display.suggested_switch(status)
                self.transcript.add(
                    NoticeItem(Notice(self._shown_advice, level="warning"), (label, RunCommand(command)))
                )

    def on_transcript_moved(self) -> None:
        self._show_mode_line()

    def _show_mode_line(self) -> None:
        """Update the line above the composer, which shows the modes and the other chats."""
        prompt, mode = self.query_one("#prompt"), self.chat.config.mode
        below = f"↓ more below · {KEYS.label('bottom').lower()}".rstrip(" ·") if self.transcript.has_more_below else ""
        others, command = self.status_display.other_chats()
        # The most important come first, since a narrow line loses its end.
        parts = [*self.status_display.modes(), below, others, *modes_of(self.chat)]
        title = Content(" · ".join(filter(None, parts))).pad(1, 1) if any(parts) else Content()
        if (title.plain, command) != self._mode_line:
            start, link = title.plain.find(others), Style.from_meta({"command": command})
            self._mode_line = title.plain, command
            prompt.border_title = title.stylize(link, start, start + len(others))
            prompt.set_classes(f"-{mode}")

    def _before_leaving(self) -> None:
        """Stop pending attachments and save the draft, so that neither lands in the next chat."""
        if self.attacher.queue.stop():
            self.toast("Attaching was stopped. Any output so far is in the previous chat's draft.")
        self.note_draft()

    def _swap_draft(self, opened: ChatOpened) -> None:
        if opened.left_behind:
            self.composer.leave_behind(opened.left_behind)
        if opened.draft:
            self.composer.put_back(opened.draft)
        self.attacher.forget_removed()
        self.note_draft()

    def _show_chat(self) -> None:
        self.status_display.forget_activity()
        self._is_prefilling = False
        self.note_draft()
        self.show_state()
        self._find_again()

    def _find_again(self) -> None:
        if self.find_bar:
            self.find_bar.search()

    def on_text_area_changed(self) -> None:
        self.questions.note_typing()
        self.note_draft()
        if self.has_attacher:
            self.attacher.bar.draw()

    def note_draft(self) -> None:
        if self.composer.is_attached:
            self._hand_over_draft()

    def _hand_over_draft(self) -> None:
        composer = self.composer
        self.chat.draft.set(composer.draft, None if composer.holds_a_command else composer.message)

    def note_composer_closing(self) -> None:
        """Hand the draft over for good. Text that comes back later is kept by the chat alone."""
        self._hand_over_draft()  # From a quit on, Textual counts no widget as attached.
        self.chats.subscribe(lambda _: None)

    def submit(self, text: str, *, is_a_command: bool) -> None:
        self.note_draft()
        if is_a_command and is_shell_line(text):
            self.attacher.run_command(text[1:].strip())
            return
        if is_a_command:
            self.action_command(text, was_typed=True)
            return
        if offer := self.status_display.offer:
            self.action_command(f"/get {offer.id}")
        if text.strip():
            self.chat.submit(Submission(text.rstrip()))
            self.transcript.follow()
        elif self.voice:
            self.voice.finish()

    def on_option_list_option_selected(self) -> None:
        self.composer.submit()

    def on_command_chosen(self, message: CommandChosen) -> None:
        if not self.shortcuts.perform(message.line):
            self.action_command(message.line)

    def on_key(self, event: Key) -> None:
        if self.shortcuts.perform(KEYS.action(event.key)):
            event.stop()
            event.prevent_default()

    def on_transcript_chosen(self, message: Transcript.Chosen) -> None:
        match message.action:
            case Copy(what, text):
                start_worker(self, self.copy, text(), what)
            case OpenLink(url):
                start_worker(self, self.open_link, url)
            case RunCommand(line) if message.transcript is self.transcript:
                self.action_command(line)
            case RunCommand():
                self.toast("Keep this answer first.")

    def action_stop(self) -> None:
        find_bar, voice = self.find_bar, self.voice
        if (find_bar and find_bar.close()) or (voice and voice.stop()) or self.attacher.queue.stop():
            return
        if self.chat.agent.skip_download():
            return
        if self.chat.comparison and not (self.chat.running or self.chat.awaits_choice):
            self.chat.decide(None)
        elif self.chat.running or not self.downloads.progress:
            self.chat.stop()
            cancel_edit(self.chat)
        else:
            self.downloads.stop()
            self.chat.return_waiting()

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text() or self.composer.selected_text:
            start_worker(self, self.copy, selected, "the selection")
            self.clear_selection()
            self.composer.move_cursor(self.composer.cursor_location)
        elif self.status_display.is_busy or self.attacher.queue.pending or (self.find_bar and self.find_bar.display):
            self.action_stop()
        elif self.voice and self.voice.was_interrupted:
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
