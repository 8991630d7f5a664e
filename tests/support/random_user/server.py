"""A server that streams, calls tools, stalls, breaks off and refuses, as its dice fall."""

import itertools
import json
import threading
import time
from random import Random

from tests.support.random_user.seal import HARMLESS
from tests.support.server import Loopback

# With any other model, a broken attempt may be replaced by the next, and so it carries no marks.
NEVER_RETRIED = ("plain", "cramped")
_MOODS = {"answer": 10, "call": 6, "slow": 3, "stall": 1, "break": 1, "refuse": 1, "garble": 0.4, "empty": 0.4}
_BLOCKS = (
    "Some *plain* words, with `code` and a [link](https://example.invalid/page). ",
    "\n\n## A heading\n\n- one\n- two\n  1. nested\n\n",
    "\n\n```python\ndef twice(x):\n    return 2 * x\n```\n\n",
    "\n\n| a | b |\n|---|---|\n| 北京 | 👩‍👩‍👧 |\n\n",
    "\n\n> [bold]Not markup[/] \x1b[31m\t\r\n\n",
    "A long sentence that goes on for a while, so that the window fills. " * 6,
)
_REFUSALS = (
    (400, "This model's maximum context length is 4096 tokens."),
    (401, "Incorrect API key provided."),
    (404, "The model does not exist."),
    (429, "Rate limit reached."),
    (500, "The server had an error."),
)


class MoodyServer(Loopback):
    """While `calm` is set, it only answers. Each piece of an answer ends in a mark of its own, such as `r17q`."""

    def __init__(self, seed):
        self.calm = threading.Event()
        self._seed = seed
        self._requests, self._marks = itertools.count(), itertools.count()

    @property
    def url(self):
        return f"{self.root}/v1"

    def handle(self, request):
        threading.current_thread().name = "server"
        if request.command != "POST":
            page = {"data": [{"id": "listed"}], "results": []}
            return self.respond(request, 200, json.dumps(page).encode(), Content_Type="application/json")
        try:
            body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        except ValueError:  # It was cancelled on its way.
            return None
        dice = Random(f"{self._seed} {next(self._requests)}")
        (mood,) = ["answer"] if self.calm.is_set() else dice.choices(list(_MOODS), list(_MOODS.values()))
        if mood == "refuse":
            status, message = dice.choice(_REFUSALS)
            return self.respond(request, status, json.dumps({"error": {"message": message}}).encode())
        self.respond(request, 200, Content_Type="text/event-stream", Content_Length=None)
        for event in self._events(dice, mood, body):
            request.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        return None

    def _events(self, dice, mood, body):
        is_marked = body.get("model") in NEVER_RETRIED or mood in ("answer", "call", "slow")
        if dice.random() < 0.2:
            yield _delta(reasoning_content="Let me think. " * dice.randint(1, 9))
        for _ in range(0 if mood == "empty" else dice.randint(mood != "call", 12 if mood == "slow" else 4)):
            yield _delta(content=dice.choice(_BLOCKS) + f"r{next(self._marks)}q " * is_marked)
            time.sleep(0.08 * (mood == "slow" and not self.calm.is_set()))
        if mood == "stall":
            self.calm.wait(4)
        if mood == "garble":
            yield '{"choices": [{"delta'
        if mood in ("stall", "break", "garble"):
            return
        calls = [self._call(dice) for _ in range(dice.randint(1, 3) * (mood == "call"))]
        for index, (name, arguments) in enumerate(calls):
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            yield _delta(tool_calls=[{"index": index, "id": f"call{next(self._marks)}", "function": function}])
        finish = "tool_calls" if calls else "length" if dice.random() < 0.1 and not self.calm.is_set() else "stop"
        yield {"choices": [{"delta": {}, "finish_reason": finish}]}
        read = len(json.dumps([body.get("messages"), body.get("tools")])) // 4
        yield {"choices": [], "usage": {"prompt_tokens": read, "completion_tokens": 40}}
        yield "[DONE]"

    def _call(self, dice):
        path = dice.choice(("notes.md", "new.txt", "deep/er.txt"))
        return dice.choice(
            (
                ("read_file", {"path": path}),
                ("write_file", {"path": path, "content": f"one\ntwo\n{dice.random()}\n" * dice.choice((1, 40))}),
                ("edit_file", {"path": path, "old": "one", "new": "one more"}),
                ("list_files", {}),
                ("run_shell", {"command": dice.choice(HARMLESS)}),
                ("fetch_url", {"url": f"{self.root}/page"}),
                ("get_time", {}),
                ("recall", {"query": "heading"}),
                ("remember", {"text": "My cat is called Pickle."}),
                ("view_image", {"path": "shot.png"}),
                ("no_such_tool", {}),
                ("read_file", '{"path": '),
            )
        )


def _delta(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}
