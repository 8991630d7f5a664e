"""The entry point of the engine process."""

import os
from dataclasses import replace

from tuffy_tui.core.messages import Image, Message, ReplyStart, Request, Sampling, ToolCall, ToolResult, ToolSpec
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import Job, Json, PipeServer, SnapshotSettings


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
    start = ReplyStart(**args["start"]) if "start" in args else None
    return replace(Request(**args), messages=messages, sampling=Sampling(**args["sampling"]), tools=tools, start=start)


def main() -> None:
    server = PipeServer()
    if hasattr(os, "nice"):
        os.nice(2)  # When the model has every core, a key press still gets one at once.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The binding imports numpy, whose pool would sit unused.

    from tuffy_tui.engine.child import model, native, timing_context

    native.start()
    loaded: model.Model
    trials = timing_context.Trials()

    def load(job: Job) -> Json:
        nonlocal loaded

        def on_progress(fraction: float) -> bool:
            job.report(loaded=fraction)
            return not job.cancelled

        options, snapshots = LoadOptions(**job.args["options"]), job.args["snapshots"]
        loaded = model.Model(options, on_progress, snapshots and SnapshotSettings(*snapshots))
        renderer = loaded.renderer
        return {
            "switches_reasoning": renderer.reasoning.can_switch,
            "reasons_by_default": renderer.reasoning.default,
            "efforts": renderer.reasoning.efforts,
            "is_prompted": renderer.is_prompted,
        }

    def within_window(job: Job) -> model.Model:
        """The model, held to the context that this client asked for, since it may share a larger one."""
        loaded.window = job.args.pop("window") or loaded.options.window
        return loaded

    server.serve(
        {
            "gpu": lambda _: {"free": native.free_gpu_memory()},
            "load": load,
            "projector": lambda _: {"is_causal": loaded.images.projector.is_causal},
            "picture": lambda job: loaded.images.add_image(**job.args),
            "count": lambda job: {"tokens": loaded.count(_request(job.args))},
            "render": lambda job: {"text": loaded.text_for(_request(job.args))},
            "generate": lambda job: within_window(job).generate(_request(job.args), job),
            "read_ahead": lambda job: within_window(job).read_ahead(
                _request(job.args["request"]), job, is_whole=job.args["is_whole"]
            ),
            "save": lambda job: {"is_whole": loaded.snapshots.save(lambda: job.cancelled)},
            "quantise": lambda job: native.quantise(**job.args),
            "load_weights": trials.load_weights,
            "set_runners": trials.set_runners,
            "lap": trials.lap,
        }
    )


if __name__ == "__main__":
    main()
