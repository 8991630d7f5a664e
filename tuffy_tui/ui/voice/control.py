"""Dictation, and voice mode's loop: listen, send, read the reply aloud, and listen again."""

from collections.abc import Awaitable, Callable

from textual import events
from textual.content import Content
from textual.timer import Timer
from textual.worker import Worker

from tuffy_tui.app.chat import Chat
from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.entries import Note, Prompt
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Event, Notice, Progress, Recorded, Result, TextDelta, ToolCalled
from tuffy_tui.core.progress import describe
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.questions import Questions
from tuffy_tui.ui.voice import wording
from tuffy_tui.ui.voice.narrator import Narrator
from tuffy_tui.ui.workers import start_worker
from tuffy_tui.voice.dictation import Dictation, DictationResult, gap_between
from tuffy_tui.voice.speech import Speech

SPOKEN = Note("voice", "[Your reply will be read aloud. Use short, plain sentences.]")
_SECONDS_TO_KEEP_WARM = 300


class VoiceControl:
    """Runs dictation and voice mode. That `is_wanted` once asked for, and `is_on` once its models are ready."""

    def __init__(self, screen: BaseChatScreen, questions: Questions) -> None:
        self.is_wanted = self.is_on = False
        self.was_interrupted = False  # By the latest key.
        self._screen = screen
        self._questions = questions
        self._speech = Speech(screen.chat.config.paths, self._note_progress, self._notify)
        self._narrator = Narrator(self._speech, self._run)
        self._worker: Worker[None] | None = None  # Getting ready, and then listening.
        self._dictation: Dictation | None = None
        self._progress: Progress | None = None
        self._chat = screen.chat
        self._listens_next = self._may_send = False
        self._working_device = ""
        self._idle_timer: Timer | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._worker) or self._narrator.is_speaking

    @property
    def is_listening(self) -> bool:
        return bool(self._dictation)

    @property
    def _settings(self) -> VoiceSettings:
        return self._screen.chat.config.settings.voice

    def line(self, width: int) -> Content | None:
        """What the status line shows of voice, if anything."""
        if self._dictation:
            return wording.dictation_line(self._dictation, width)
        if self._worker:
            return wording.busy(describe(self._progress) if self._progress else "Getting ready", "esc to stop")
        return wording.busy("Speaking", "any key stops it") if self._narrator.is_speaking else None

    def dictate(self) -> None:
        if self._dictation:
            self._dictation.finish()
        elif self._questions.panel:  # It hides the composer and the meter.
            self._screen.toast("Answer the question first, with a key or a click.")
        elif not self._worker:
            self._start(lambda: self._speech.prepare_to_listen(self._settings))

    def switch(self, is_wanted: bool) -> None:
        if is_wanted == self.is_wanted:
            return
        self.stop()
        self.is_wanted, self.is_on = is_wanted, False
        if is_wanted:
            self._start(self._switch_on)
        else:
            self._run(self._speech.close_reader)
            self._screen.toast("Voice mode is off.")
        self._screen.chat.announce_change()

    def stop(self) -> bool:
        """Stop listening and speaking. True if the key should do no more. A turn being read aloud is to stop too."""
        worker, self._worker, self._dictation, self._progress = self._worker, None, None, None
        self.is_wanted = self.is_on
        self._interrupt()
        if worker:
            worker.cancel()
        return bool(worker) or (self.was_interrupted and not self._screen.chat.running)

    def finish(self) -> None:
        if self._dictation:
            self._dictation.finish()

    def notice_key(self, event: events.Key | events.Paste) -> None:
        """Let a key interrupt speech, or typing end the listening. The key is then handled as usual."""
        action = KEYS.action(event.key) if isinstance(event, events.Key) else ""
        self.was_interrupted = self._narrator.is_speaking
        if self.was_interrupted and self._questions.is_waiting:
            self._narrator.silence()  # It answers the question, and what follows is still wanted.
        elif self.was_interrupted:
            self._interrupt()
        is_typing = not action and (isinstance(event, events.Paste) or event.is_printable)
        is_sending = action == "send" and bool(self._screen.composer.text)
        if (is_typing or is_sending) and self.is_on and self._dictation and not self._dictation.has_speech:
            self.stop()

    def take(self, event: Event) -> None:
        if not self.is_on:
            return
        if isinstance(event, Result):
            self._listens_next = event.outcome == "completed" and not self._narrator.is_muted
        elif isinstance(event, TextDelta) and self._dictation and self._dictation.stage != "transcribing":
            self._narrator.is_muted = True  # The user is speaking.
        elif isinstance(event, ToolCalled) or (isinstance(event, Recorded) and isinstance(event.entry.body, Prompt)):
            self._run(self._speech.warm_up)
        was_muted = self._narrator.is_muted
        self._narrator.take(event)
        if isinstance(event, Result) and event.outcome in wording.ENDINGS and not (was_muted or self._worker):
            self._narrator.announce(wording.ENDINGS[event.outcome])

    def note_question(self) -> None:
        """Say aloud that a question waits. It needs a key or a click, so the microphone stays closed."""
        if self.is_on and not self._worker:
            self._narrator.announce(wording.QUESTION)

    def follow(self) -> None:
        """Follow a change of the chat's state, and listen again once a reply is over."""
        screen, chat = self._screen, self._screen.chat
        if chat is not self._chat:
            self._set_note(self._chat, False)
            self._chat, self._may_send = chat, False
            self._interrupt()
            self._narrator.is_muted = bool(chat.running and chat.running.is_a_turn)
        self._set_note(chat, self.is_on)
        if self._listens_next and not (self.is_busy or chat.running or chat.waiting):
            self._listens_next = False
            if screen.is_active and not screen.composer.text:
                self.dictate()

    async def close(self) -> None:
        self.stop()
        await self._speech.close()

    def _interrupt(self) -> None:
        running = self._screen.chat.running
        self._narrator.silence()
        self._narrator.is_muted, self._listens_next = bool(running and running.is_a_turn), False

    def _set_note(self, chat: Chat, is_spoken: bool) -> None:
        notes = chat.agent.prompt_inputs.notes
        if (SPOKEN in notes) != is_spoken:
            chat.agent.prompt_inputs.notes = (*notes, SPOKEN) if is_spoken else tuple(n for n in notes if n != SPOKEN)
            chat.draft.refresh()  # The draft is counted, and read ahead, along with its notes.

    def _start(self, prepare: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await prepare()
                if self._progress:  # A download can take minutes, and the user may have turned away.
                    self._notify(wording.ready(self.is_on))
                else:
                    await self._listen()
            finally:
                if self._worker is worker:
                    self._worker = self._dictation = self._progress = None
                    self.is_wanted = self.is_on

        self._interrupt()
        self._worker = worker = self._run(run)

    async def _switch_on(self) -> None:
        await self._speech.prepare_to_talk(self._settings)
        self.is_on = True
        self._screen.chat.announce_change()

    async def _listen(self) -> None:
        self._dictation, self._may_send = self._speech.dictation(self._settings), True
        if self.is_on:
            self._run(self._speech.warm_up)
        self._deliver(await self._dictation.run())

    def _deliver(self, heard: DictationResult) -> None:
        screen, composer, self._listens_next = self._screen, self._screen.composer, False
        if heard.text:
            self._working_device = heard.device
        elif heard.device == self._working_device:  # Behind a noise gate, a quiet room is all zeros too.
            heard = heard._replace(is_dead=False)
        if (notice := wording.notice_for(heard)) and notice.level == "info":
            screen.toast(f"{notice.text} {notice.remedy}")
        elif notice:
            self._notify(notice)
        if not heard.text:
            return
        was_empty, place = not composer.text.strip(), composer.selection.end
        line = composer.document.get_line(place[0])
        text = printable(heard.text).lstrip("/! ")  # What is misheard must not become a command.
        composer.history.checkpoint()
        spaced = gap_between(line[: place[1]], text) + text + gap_between(text, line[place[1] :])
        composer.move_cursor(composer.insert(spaced, place).end_location)
        if self.is_on and not notice:
            if was_empty and self._may_send and screen.is_active and not screen.chat.is_asking:
                composer.popup.offer(())
                composer.submit()
            else:
                screen.toast(f"That is in the draft. {KEYS.label('send')} sends it.")

    def _run(self, work: Callable[[], Awaitable[None]]) -> Worker[None]:
        async def run() -> None:
            try:
                await work()
            except TuffyError as error:
                self._screen.chat.report([error])
                self.is_wanted = self.is_on = False  # Or each reply would meet the same failure.
                self.stop()
            finally:
                self._screen.chat.announce_change()

        if self._idle_timer:
            self._idle_timer.stop()
        self._idle_timer = self._screen.set_timer(_SECONDS_TO_KEEP_WARM, self._close_if_idle)
        self._screen.chat.announce_change()
        return start_worker(self._screen.app, run, group="voice", exit_on_error=False)

    async def _close_if_idle(self) -> None:
        if self.is_busy:
            self._idle_timer = self._screen.set_timer(_SECONDS_TO_KEEP_WARM, self._close_if_idle)
        else:
            await self._speech.close()

    def _note_progress(self, progress: Progress) -> None:
        self._progress = progress

    def _notify(self, notice: Notice) -> None:
        self._screen.chat.emit(notice)
