"""The `remember` and `recall` tools. Their specs are read with every chat, and their work is imported when called."""

import asyncio
import json
from importlib import import_module

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.archive import RECALL
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.tools.base import Arguments, Job, Output, Tool


def _spec(name: str, description: str, parameter: str) -> ToolSpec:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return ToolSpec(name, description, json.dumps(schema))


_REMEMBER = _spec("remember", "Save a fact, if asked to remember it.", "text")
_RECALL = _spec(RECALL, "Search earlier chats.", "query")
_RECALL_THIS_CHAT = _spec(RECALL, "Search the older part of this chat, which you no longer see.", "query")


def memory_tools(runtime: Runtime, journal: Journal) -> list[Tool]:
    def lazy(spec: ToolSpec, home: str) -> Tool:
        async def run(arguments: Arguments, job: Job) -> Output:
            module = await asyncio.to_thread(import_module, f"{__package__}.{home}")
            output: Output = await getattr(module, spec.name)(runtime, journal, arguments, job)
            return output

        return Tool(spec, run)

    if runtime.has_memory:
        return [lazy(_REMEMBER, "remembering"), lazy(_RECALL, "recall")]
    return [lazy(_RECALL_THIS_CHAT, "recall")]
