"""The engine process."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tuffy_tui.core.messages import Image, Message, Request, Sampling, ToolCall, ToolResult, ToolSpec
from tuffy_tui.engine.child.priorities import prepare_process
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import Job, Json, Server, Snapshots

if TYPE_CHECKING:
    from tuffy_tui.engine.child.model import Model


def _images(args: Json) -> tuple[Image, ...]:
    return tuple(Image(**image) for image in args["images"])


def _message(args: Json) -> Message:
    calls = tuple(ToolCall(**call) for call in args["calls"])
    results = tuple(
        ToolResult(each["call_id"], each["name"], each["text"], each["error"], _images(each))
        for each in args["results"]
    )
    return Message(args["role"], args["text"], args["reasoning"], _images(args), calls, results, args["native"])


def _request(args: Json) -> Request:
    messages, tools = tuple(map(_message, args["messages"])), tuple(ToolSpec(**tool) for tool in args["tools"])
    return replace(Request(**args), messages=messages, sampling=Sampling(**args["sampling"]), tools=tools)


def main() -> None:
    server = Server()
    prepare_process()

    from tuffy_tui.engine.child import model, native

    native.start()
    loaded: list[Model] = []

    def load(job: Job) -> Json:
        def on_progress(fraction: float) -> bool:
            job.report(loaded=fraction)
            return not job.cancelled

        options, snapshots = LoadOptions(**job.args["options"]), job.args["snapshots"]
        loaded.append(model.Model(options, on_progress, snapshots and Snapshots(*snapshots)))
        prompter = loaded[0].prompter
        return {
            "switches_reasoning": prompter.reasoning.can_switch,
            "reasons_by_default": prompter.reasoning.default,
            "efforts": prompter.reasoning.efforts,
            "is_prompted": prompter.is_prompted,
        }

    def learn(job: Job) -> Json:
        loaded[0].sight.learn(**job.args)
        return {}

    def quantise(job: Job) -> Json:
        native.quantise(job.args["source"], job.args["target"], job.args["type"])
        return {}

    server.serve(
        {
            "gpu": lambda _: {"free": native.free_gpu_memory()},
            "load": load,
            "projector": lambda _: {"is_causal": loaded[0].sight.projector.is_causal},
            "picture": learn,
            "count": lambda job: {"tokens": loaded[0].count(_request(job.args))},
            "render": lambda job: {"text": loaded[0].text_for(_request(job.args))},
            "generate": lambda job: loaded[0].generate(_request(job.args), job),
            "read_ahead": lambda job: loaded[0].read_ahead(
                _request(job.args["request"]), job, is_whole=job.args["is_whole"]
            ),
            "save": lambda job: {"is_whole": loaded[0].keeper.save(lambda: job.cancelled)},
            "quantise": quantise,
        }
    )


if __name__ == "__main__":
    main()
