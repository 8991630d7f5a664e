from contextlib import ExitStack

import pytest

from tests.support.remote import preset_for
from tests.support.services import SERVICES, fake


@pytest.fixture
def serve(configure, monkeypatch):
    """Start a fake behind a preset of its own name. The first is the default. None may refuse a request as invalid."""
    monkeypatch.setenv("FAKE_KEY", "sk-test")
    presets, started = [], []

    def serve(name, window=32768, alias=None, **settings):
        if name == "openai-chat":
            settings.pop("think", None)  # It refuses tools with reasoning, which has a test of its own.
        started.append(service := stack.enter_context(fake(name, window=window)))
        presets.append(preset_for(alias or name, service, **settings))
        configure(*presets)
        return service

    with ExitStack() as stack:
        yield serve
    assert [(each.name, each.refusals) for each in started if each.refusals] == []


@pytest.fixture(params=SERVICES)
def service(request, serve):
    stalls = request.node.callspec.params.get("fault") == "stall"
    return serve(request.param, think=True, max_retries=2, idle_timeout=0.5 if stalls else None)
