import os
import sys
from types import SimpleNamespace

import pytest

from tests.support import speech
from tuffy_tui.core.errors import DownloadError
from tuffy_tui.core.extras import has_modules
from tuffy_tui.voice.tts_programs import find_piper


@pytest.fixture(scope="session")
def models():
    """They are fetched before `home` takes the hub away."""
    if not (has_modules("ctranslate2") and find_piper()):
        pytest.skip("The voice extra, or Piper, is not installed.")
    try:
        whisper, voice = speech.whisper(), speech.piper_voice()
    except DownloadError as error:
        pytest.skip(f"The speech models are not to be had: {error.cause}")
    return SimpleNamespace(whisper=whisper, voice=voice, say=lambda text: speech.spoken(voice, text))


@pytest.fixture
def room(tmp_path, monkeypatch):
    room = speech.Room(tmp_path / "room")
    for name, value in room.environment.items():
        monkeypatch.setenv(name, value)
    return room


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Makes programs, which are then the only ones that can read aloud."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    elsewhere = SimpleNamespace(executable=os.fspath(folder / "python"), platform=sys.platform)
    monkeypatch.setattr("tuffy_tui.voice.tts_programs.sys", elsewhere)

    def make(name, code):
        (folder / name).write_text(f"#!{sys.executable} -S\nimport sys\n{code}\n")
        (folder / name).chmod(0o755)

    return make
