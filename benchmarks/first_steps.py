"""A model's first step on each of many messages, through `AgentSession`, each in a new chat."""

import os
import tempfile
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from benchmarks.common import temporary_home
from tests.support.models import MODELS, real_model
from tuffy_tui import AgentSession
from tuffy_tui.agent.agent import Agent
from tuffy_tui.agent.interaction import Interaction
from tuffy_tui.app.startup import agent_parts, new_history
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
    with temporary_home() as home, tempfile.TemporaryDirectory() as folder:
        for name in PROJECT:
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).touch()
        os.environ["TUFFY_HOME"] = str(home)
        preset = f'[models."{model.stem}"]\nprovider = "local"\nmodel = "{model}"\nseed = 1\n'
        Path(home, "config.toml").write_text(f"{preset}[memory]\nenabled = {str(has_memory).lower()}\n")
        async with await AgentSession.open(model.stem, folder=folder, max_tokens=max_tokens) as first:
            services, config = first.services, first.config

            async def first_step(text, specs):
                session = Agent(
                    *agent_parts(services, config, new_history(services, config), first.models, Interaction())
                )
                session.model.provider = first.model.provider  # So the model stays loaded, and its cache warm.
                session.toolset.built_in = Toolbox([Tool(spec, _idle) for spec in specs])
                async with session, aclosing(session.send(text)) as events:
                    async for event in events:
                        if isinstance(event, Recorded) and isinstance(event.entry.body, Reply):
                            assert not event.entry.body.problem or event.entry.body.usage.output_tokens, event
                            return event.entry.body
                raise AssertionError(event)

            yield first_step
