"""A process that times one model under several settings. The weights are loaded once, and shared."""

from tuffy_tui.engine.child.priorities import prepare_process
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import Job, Json, Server


def main() -> None:
    server = Server()
    prepare_process()

    from tuffy_tui.engine.child import loading, native
    from tuffy_tui.engine.child.runner import Runner

    native.start()
    weights: native.Pointer = None
    runners: list[Runner] = []

    def load(job: Job) -> Json:
        nonlocal weights
        weights = loading.load_weights(LoadOptions(**job.args), lambda _: True)
        return {}

    def set_runners(job: Job) -> Json:
        while runners:
            runners.pop().close()
        for options in job.args["options"]:
            runners.append(Runner(weights, LoadOptions(**options)))
        return {}

    def lap(job: Job) -> Json:
        return {"seconds": runners[job.args["runner"]].lap(job.args["read"], job.args["write"])}

    server.serve(
        {"gpu": lambda _: {"free": native.free_gpu_memory()}, "load": load, "set_runners": set_runners, "lap": lap}
    )


if __name__ == "__main__":
    main()
