"""Pictures made for the tests, and reading those that a model was sent."""

import base64
import io
import os
from pathlib import Path

import pytest
from PIL import Image as Pillow

from tests.support.remote import preset_for
from tests.support.services import fake
from tuffy_tui.core.attachments import joined
from tuffy_tui.core.messages import Image
from tuffy_tui.core.pictures import as_attachment, with_digest

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


@pytest.fixture
def eyes(configure, monkeypatch):
    """`sees` does, `blind` does not, and of `unsure` nothing is known."""
    monkeypatch.setenv("FAKE_KEY", "sk-test")
    with fake("anthropic") as service, fake("vllm") as service.other:
        presets = (
            preset_for("sees", service),
            preset_for("blind", service, model="plain"),
            preset_for("unsure", service.other, model="plain"),
        )
        service.set = lambda *lines: configure('default_model = "sees"', *presets, *lines)
        service.set()
        yield service
    assert service.refusals == []


def encoded(picture, format="png", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def plain(colour=RED, size=(40, 30)):
    return encoded(Pillow.new("RGB", size, colour))


def put(name, colour=RED, size=(40, 30)):
    (path := Path(name).absolute()).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(plain(colour, size))
    return path


def opened(data):
    return Pillow.open(io.BytesIO(base64.b64decode(data)))


def image(colour=RED):
    return with_digest(Image("image/png", base64.b64encode(plain(colour)).decode(), width=40, height=30))


async def with_pictures(session, text, *colours):
    """A message, as the composer would make it."""
    await session.services.images.add(images := [image(colour) for colour in colours])
    return joined([as_attachment(f"{number}.png", each) for number, each in enumerate(images)], text)


def colours_seen(service):
    return [opened(item[2]).getpixel((0, 0)) for item in service.heard() if item[0] == "image"]


def stand_in(folder, monkeypatch, name, script):
    """A desktop program that cannot be had here."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
