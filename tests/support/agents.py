"""A scripted model with the real tools."""

import pytest

from tests.support.server import preset
from tests.support.services import Answer, fake


def calling(*calls, text=""):
    """Each call is a tool's name and its arguments."""
    return Answer(text, calls=calls)


def write(path, content):
    return "write_file", {"path": path, "content": content}


def edit(path, old, new):
    return "edit_file", {"path": path, "old": old, "new": new}


def read(path):
    return "read_file", {"path": path}


def shell(command):
    return "run_shell", {"command": command}


@pytest.fixture
def model(configure):
    """Behind the preset `agent`. `model.set(...)` adds lines at the top of config.toml."""
    with fake("vllm") as service:
        service.set = lambda *lines: configure(*lines, preset("agent", service, None, model="thinker"))
        service.set()
        service.results = lambda: [item[1] for item in service.heard() if item[0] == "result"]
        service.offered = lambda: [tool["function"]["name"] for tool in service.requests[-1].get("tools", ())]
        yield service
    assert service.refusals == []
