"""Putting a recording's pieces together, with scripted processes."""

from pathlib import Path

import pytest

from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.ui.voice.wording import notice_for
from tuffy_tui.voice.dictation import Dictation


class Scripted:
    """Both processes. A piece's sound is its text."""

    def __init__(self, *sounds):
        self.sounds = sounds

    async def get(self):
        return self

    async def stream(self, *_, **__):
        for number, sound in enumerate(self.sounds):
            if sound == "unplug":
                raise TuffyError("The sound process died.", "Try again.")
            yield {"number": number, "sound": sound}
        yield {"ending": "pause", "device": "Mic", "is_dead": False}

    async def call(self, _, args):
        if args.get("sound") == "crash":
            raise TuffyError("Whisper died.", "Try again.")
        return {"text": args.get("sound")}


def heard(*sounds):
    return Dictation(child := Scripted(*sounds), child, Path(), VoiceSettings()).run()


@pytest.mark.parametrize(
    ("sounds", "cause"),
    [(("One.", "crash", "Two."), "Whisper died."), (("One.", "", "Two.", "unplug"), "The sound process died.")],
)
async def test_a_failure_keeps_the_other_pieces_and_is_named(sounds, cause):
    result = await heard(*sounds)
    assert (result.text, notice_for(result).text) == ("One. Two.", cause)


async def test_a_failure_that_leaves_no_text_is_an_error():
    with pytest.raises(TuffyError, match="Whisper died"):
        await heard("crash")
