"""A model's first step on each of many messages, through `AgentSession`, each in a new chat."""

import os
import tempfile
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from tests.support.models import MODELS, real_model
from tuffy_tui import AgentSession
from tuffy_tui.agent.journal import Journal
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.events import Recorded
from tuffy_tui.tools.base import Output, Tool
from tuffy_tui.tools.toolbox import Toolbox

# The files are empty, so none is attached to a message in place of a call.
PROJECT = ("README.md", "pyproject.toml", "src/app.py", "tests/test_app.py")


async def _idle(arguments, job):
    return Output("Done.")


@asynccontextmanager
async def first_steps(model_name, max_tokens, *, has_memory=True):
    """Gives a function from a message and tools to the first `Reply`. It samples as usual, with a seed."""
    model = real_model(MODELS[model_name])
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for name in PROJECT:
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).touch()
        os.environ["TUFFY_HOME"] = home
        preset = f'[models."{model.stem}"]\nprovider = "local"\nmodel = "{model}"\nseed = 1\n'
        Path(home, "config.toml").write_text(f"{preset}[memory]\nenabled = {str(has_memory).lower()}\n")
        async with await AgentSession.open(model.stem, folder=folder, max_tokens=max_tokens) as first:
            runtime = first._runtime  # The chats share it, so the model stays loaded and its cache warm.

            async def first_step(text, specs):
                runtime.toolbox = Toolbox([Tool(spec, _idle) for spec in specs])
                session = AgentSession(runtime, await Journal.at_launch(runtime), for_transcript=True)
                async with session, aclosing(session.send(text)) as events:
                    async for event in events:
                        if isinstance(event, Recorded) and isinstance(event.entry.body, Reply):
                            assert not event.entry.body.problem or event.entry.body.usage.output_tokens, event
                            return event.entry.body
                raise AssertionError(event)

            yield first_step
