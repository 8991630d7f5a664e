"""Stands in for the microphone and the speaker, in a process that has this folder on its PYTHONPATH.

`tests.support.speech.Room` fills and reads the folder that FAKE_ROOM names. Like PortAudio, this learns of devices only
as it starts, and refuses a rate or a number of channels that a device does not have.
"""

import json
import os
import threading
import time
from pathlib import Path

import numpy as np

_ROOM = Path(os.environ["FAKE_ROOM"])
_setup = {}


class PortAudioError(Exception):
    pass


def _initialize():
    _setup.update(json.loads((_ROOM / "setup.json").read_text()))


def _terminate():
    _setup.clear()


def query_devices(kind=None):
    devices = [each | {"index": index} for index, each in enumerate(_setup["devices"])]
    return next(each for each in devices if each[f"max_{kind}_channels"]) if kind else devices


def _log(what):
    with (_ROOM / "log").open("a") as log:
        log.write(f"{time.monotonic()} {what}\n")


class _Stream:
    latency = 0.02

    def __init__(self, *, device, samplerate, channels, dtype, callback, blocksize=1024):
        self._device = _setup["devices"][device]
        if self._device.get("is_busy"):
            raise PortAudioError("Device unavailable", -9985)
        if (samplerate, channels) != (self._device["default_samplerate"], self._device[f"max_{self.kind}_channels"]):
            raise PortAudioError("Invalid sample rate or number of channels", -9997)
        self._rate, self._callback, self._shape = samplerate, callback, (blocksize, channels)
        self._closed, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)

    def start(self):
        _log(f"{self.kind} opened")
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()
        _log(f"{self.kind} closed")

    def _run(self):
        due, seconds = time.monotonic(), self._shape[0] / self._rate / _setup["speed"]
        for _ in self._blocks():
            due += seconds
            if self._closed.wait(max(0, due - time.monotonic())):
                return


class InputStream(_Stream):
    """It hears the next of the sounds that wait, on its last channel only, and then the room."""

    kind = "input"

    def _blocks(self):
        waiting = next(iter(sorted(_ROOM.glob("*.npy"))), None)
        sound, then = (np.load(waiting), waiting.stem.split("-")[1]) if waiting else (np.zeros(0), "quiet")
        if waiting:
            waiting.unlink()
        frames, random, place = self._shape[0], np.random.default_rng(0), 0
        while place < len(sound) or then != "unplugged":
            yield
            block = random.normal(0, _setup["noise"], self._shape).astype(np.float32)
            part = sound[place : place + frames]
            block[: len(part), -1] += part
            if place < len(sound) <= place + frames:
                _log("speech ended")
            place = 0 if place + frames >= len(sound) and then == "again" else place + frames
            self._callback(block, frames, None, None)


class OutputStream(_Stream):
    kind = "output"

    def _blocks(self):
        has_sounded = False
        with (_ROOM / "played").open("ab", buffering=0) as played:
            while True:
                block = np.full(self._shape, np.nan, np.float32)
                self._callback(block, len(block), None, None)
                if block.any():
                    played.write(block[:, 0].tobytes())
                    if not has_sounded:
                        _log("sound began")
                    has_sounded = True
                yield


_initialize()
if _setup["lacks_portaudio"]:
    raise OSError("PortAudio library not found")
