"""Everything on the screen that shows the chat's state, other than the transcript."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from textual.content import Content

from tuffy_tui.app.chat_status import shown_model, takes_every_core
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.downloads import Downloads
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.events import Event, Progress, ReasoningDelta, Result, Retry, Scored, TextDelta, ToolCalled
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.progress import describe
from tuffy_tui.core.status import Status
from tuffy_tui.models.catalog import CatalogEntry
from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.text.model_names import short_name
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.model_picker.rows import Models, Row, download_row
from tuffy_tui.ui.status.advice import suggested_switch
from tuffy_tui.ui.status.sidebar import Sidebar
from tuffy_tui.ui.status.status_line import StatusLine
from tuffy_tui.ui.widgets import MUTED, Readout

if TYPE_CHECKING:
    from tuffy_tui.ui.voice.control import VoiceControl

_MOST_QUEUED_ROWS = 4
_OTHER_CHATS = {"asking": "waiting for you", "working": "at work", "finished": "finished"}


class StatusDisplay:
    def __init__(self, chats: ChatManager, downloads: Downloads, is_asking: Callable[[], bool]) -> None:
        self.header = Readout(Content.styled("Tuffy", "bold"), id="header")
        self.queue = Readout(id="queue")
        self.status_line = StatusLine()
        self.sidebar = Sidebar(downloads)
        self.voice: VoiceControl | None = None
        self._chats = chats
        self._downloads = downloads
        self._is_asking = is_asking
        self._activity = ""
        self._is_streaming = False
        self._retry: tuple[Retry, float] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._chats.current.running or self._downloads.progress or (self.voice and self.voice.is_busy))

    @property
    def needs_first_model(self) -> bool:
        chat = self._chats.current
        # Someone who named a model, or whose preset has a typo, wants that one and not a download.
        has_own = chat.config.launch.model or chat.config.settings.problems
        return chat.has_started and not (
            has_own or chat.models.listings or chat.next_model or chat.deferred_model or self._current
        )

    @property
    def offer(self) -> CatalogEntry | None:
        """The model that Enter downloads on a first run."""
        return self._downloads.offer if self.needs_first_model and not self.is_busy else None

    @property
    def _current(self) -> str:
        provider = self._chats.current.provider
        return provider.id if provider else ""

    def take(self, event: Event) -> None:
        self._is_streaming = isinstance(event, TextDelta | ReasoningDelta | Scored)
        match event:
            case Retry():
                self._retry = (event, time.monotonic() + event.seconds)
            case Progress(stage="loading"):
                name = short_name(event.subject, (each.name for each in self._chats.current.models.listings))
                self._activity, self._retry = describe(replace(event, subject=name)), None
            case Progress():
                self._activity, self._retry = describe(event), None
            case Result():
                self._activity, self._retry = "", None
            case ToolCalled():
                self._activity = f"Running {one_line(event.name, 40)}"
            case TextDelta():
                self._activity = "Writing"
            case ReasoningDelta():
                self._activity = f"Thinking · {KEYS.label('answer').lower()} to answer now"

    def forget_activity(self) -> None:
        self._activity, self._retry, self._is_streaming = "", None, False

    def modes(self) -> list[str]:
        """The modes that must always be visible."""
        modes = {
            "incognito": self._chats.current.config.launch.incognito,
            "voice mode": self.voice and self.voice.is_on,
        }
        return [name for name, is_on in modes.items() if is_on]

    def other_chats(self) -> tuple[str, str]:
        """The most pressing state of the other chats, if there are any, and the command that leads to them."""
        chats = self._chats
        for state, text in _OTHER_CHATS.items():
            if ids := [chat.agent.id for chat in chats.open_chats if chats.state_of(chat.agent.id) == state]:
                return f"{counted(len(ids), 'other chat')} {text}", "/resume" if ids[1:] else f"/resume {ids[0]}"
        return "", ""

    def suggested_switch(self, status: Status) -> tuple[str, str]:
        return suggested_switch(status.health, self._current, self._chats.current.models.listings)

    def show_all(self) -> Status:
        chat = self._chats.current
        if not chat.running:
            self.forget_activity()
        self.show_activity()
        status = self.show_figures()
        place = [chat.history.info.title, abbreviated(chat.config.folder)]
        hidden = [(" · ", MUTED), ("incognito", "bold $text-warning")] if chat.config.launch.incognito else []
        self.header.show(
            Content.assemble(("Tuffy", "bold"), *hidden, *((f" · {one_line(part)}", MUTED) for part in place if part))
        )
        self._show_queue()
        self.sidebar.show_changed(chat.changed_files.names())
        offer = self._downloads.offer if self.needs_first_model and not self._downloads.progress else None
        offered = [download_row(offer)] if offer else []
        models = Models.of(chat).brief()
        compare = [Row("⇄", "Compare…", command="/compare")] if self._current and models[1:] else []
        self.sidebar.models.show([*models, *offered, *compare, Row("+", "Get a model…", command="/model")])
        advice, command = Content(), ""
        if nudge := status.health.nudge:
            label, command = self.suggested_switch(status)
            advice = Content.assemble((f"! {nudge}\n", "$text-warning"), (one_line(label), "$text-primary underline"))
        self.sidebar.nudge.offer(advice, command)
        return status

    def show_figures(self) -> Status:
        chat = self._chats.current
        self.sidebar.show(status := chat.agent.status())
        self.status_line.show_model(shown_model(chat) or ("no model" if chat.has_started else ""), status.context)
        return status

    def show_activity(self) -> None:
        chat = self._chats.current
        if self._is_asking():
            self.status_line.show_idle("Waiting for your approval · ctrl+c to stop", is_a_pause=True)
        elif self.voice and (line := self.voice.line(self.status_line.size.width)):
            self.status_line.show_voice(line)
        elif chat.is_asking:
            self.status_line.show_idle("Waiting for your answer", is_a_pause=True)
        elif chat.running and self._retry:
            retry, due = self._retry
            text = f"retry {retry.attempt}/{retry.max_retries} in {max(1, math.ceil(due - time.monotonic()))}s"
            self.status_line.show_activity(text, chat.running, shows_clock=False)
        elif chat.running:
            # A spinner costs as much to draw as the text, which already shows that the model is at work.
            spins = not (self._is_streaming and takes_every_core(chat))
            self.status_line.show_activity(self._activity or "Working", chat.running, spins=spins)
        elif self._downloads.progress:
            self.status_line.show_activity(self._with_engine(describe(self._downloads.progress)), self._downloads)
        elif chat.comparison:
            hint = "/compare off keeps neither" if chat.awaits_choice else "esc stops comparing"
            self.status_line.show_idle(hint, is_quiet=True)
        elif offer := self.offer:
            hint = f"{KEYS.label('send')} downloads {offer.title} ({offer.download_size})"
            self.status_line.show_idle(self._with_engine(hint))
        elif self.voice and self.voice.is_on:
            self.status_line.show_idle(f"{_talk_hint()} · /voice to leave", command="/dictate")
        elif quiet := self._background():
            self.status_line.show_idle(quiet, is_quiet=True)
        elif self._current and not self.status_line.screen.classes.isdisjoint(("-slim", "-narrow")):
            self.status_line.show_idle(_talk_hint(), is_quiet=True, command="/dictate")  # The hints have no room.
        elif chat.has_started and not (self._current or self.needs_first_model):
            self.status_line.show_idle(f"{KEYS.label('model')} picks a model")
        else:
            self.status_line.show_idle("")

    def _with_engine(self, text: str) -> str:
        """Add the progress of llama.cpp's installation, unless the sidebar or the text itself shows it."""
        engine = self._downloads.engine_progress
        is_shown = self.sidebar.display or (self._downloads.progress and self._downloads.progress.stage == "installing")
        return f"{text} · {describe(engine)}" if engine and not is_shown else text

    def _background(self) -> str:
        chat = self._chats.current
        if self._downloads.engine_progress:
            return describe(self._downloads.engine_progress)
        resting = "Unloaded · it loads again for your next message" if chat.agent.model.is_resting else ""
        return one_line(chat.agent.status().background) or resting

    def _show_queue(self) -> None:
        chat = self._chats.current
        labels = [f"switch to {chat.next_model}"] if chat.next_model else []
        labels += [gist(job.label) for job in chat.waiting]
        if not chat.running and self._current:
            labels = []  # They start at once.
        if len(labels) > _MOST_QUEUED_ROWS:
            labels[_MOST_QUEUED_ROWS - 1 :] = [f"{len(labels) - _MOST_QUEUED_ROWS + 1} more"]
        self.queue.display = bool(labels)
        rows = [f"… Next: {one_line(label)}" for label in labels]
        if not (chat.running or chat.next_model or self._current or self._downloads.progress):
            rows.append("  No model is loaded. Pick one with /model to send this, or press Esc to edit it.")
        self.queue.show(Content("\n".join(rows)))


def _talk_hint() -> str:
    return f"{KEYS.label('dictate').lower()} to talk"
