"""The providers' contract suite, with Tuffy as the client of its own server.

The suite needs a model that follows a script, so a strict fake stands behind the server, in the engine's place.
"""

import pytest

from tests.providers import test_contract as contract
from tests.support.server import preset
from tests.support.services import fake
from tests.support.serving import local, serving
from tuffy_tui.config.presets import Preset
from tuffy_tui.providers.registry import make_provider
from tuffy_tui.providers.remote.provider import RemoteProvider
from tuffy_tui.tools.pictures.preparing import Prepared

# The others are about a service's faults, keys and model list, which the fake would have behind the server.
APPLICABLE = [
    contract.test_it_streams_reasoning_and_text_and_reports_usage,
    contract.test_calls_run_and_their_results_errors_and_images_go_back,
    contract.test_a_picture_goes_with_a_message,
    contract.test_signed_reasoning_returns_unchanged_after_a_resume_and_a_compaction,
    contract.test_each_request_starts_with_the_last,
    contract.test_a_reply_that_is_cut_off_runs_no_call_and_the_chat_goes_on,
]


@pytest.fixture
async def service(tiny, configure, monkeypatch):
    def with_a_stand_in(model_id, wanted, lock, paths, speed):
        if wanted.provider != "local":
            return make_provider(model_id, wanted, lock, paths, speed)
        behind = Preset(model_id, fake_engine.model, "openai-chat", base_url=fake_engine.url)
        provider = RemoteProvider(model_id, behind, paths)
        provider.is_local = True
        return provider

    async def unconverted(data, *_):  # The suite expects the very bytes that it sent.
        assert data.startswith(b"\x89PNG")
        return Prepared(contract.PIXEL, has_more=False)

    monkeypatch.setattr("tuffy_tui.app.model_list.make_provider", with_a_stand_in)
    monkeypatch.setattr("tuffy_tui.app.served_requests.prepare", unconverted)
    with fake("llama-server") as fake_engine:
        async with serving() as served:
            front = preset("front", served, None, model="scripted", think=True, vision=True)
            configure('default_model = "front"', front, local("scripted", tiny, 16384))
            yield fake_engine
    assert fake_engine.refusals == []


@pytest.mark.parametrize("check", APPLICABLE)
async def test_the_server_keeps_the_contract(check, service):
    await check(service)


async def test_an_overflow_teaches_the_client_the_window(service):
    await contract.test_an_overflow_teaches_the_limit_compacts_and_retries_once(service, "its own")
