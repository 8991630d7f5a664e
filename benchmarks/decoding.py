"""How fast the app writes while it draws, over a bare `llama_decode` loop at the same depth and its best thread count.

    prose    a story
    call     a file's text, inside a tool call's grammar
    rewrite  a pasted file with one name changed, which drafts can guess

The app and the loop take turns. The app's engine is suspended during the loop's.
"""

from contextlib import contextmanager
from statistics import median

from benchmarks.common import pass_time, report, temporary_home
from benchmarks.timed_app import ALL_ON, DATA, WINDOW, TimedApp, parser_for, prepare, record
from tuffy_tui.engine.child import loading
from tuffy_tui.engine.child.native import api
from tuffy_tui.engine.child.timing_context import TimingContext
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.models.machine import this_machine

TARGETS = {"prose": "0.85", "call": "0.85", "rewrite": "1.4"}
TOKENS = {"prose": 64, "call": 64, "rewrite": 192}
LEAST = {"prose": 24, "call": 24, "rewrite": 150}
SUBJECTS = ("a lighthouse", "a baker", "the first snow", "an old train", "a lost dog")
CALLS = ("Save a long poem about {} to poem.md", "Create a file story.txt with a long story about {}.")
LOOP_TOKENS, TRIAL_TOKENS = 40, 8
_NO_LOG = api.llama_log_callback(lambda *_: None)


class BareLoop:
    def __init__(self, model):
        self._cores = this_machine().cores
        self._threads = None
        options = LoadOptions(str(model), WINDOW, self._cores)
        api.llama_log_set(_NO_LOG, None)
        api.llama_backend_init()
        self._runner = TimingContext(loading.load_weights(options, lambda _: True), options)

    def speed(self, depth):
        """In tokens a second, around `depth`, and with how many threads."""
        depth -= LOOP_TOKENS // 2
        self._runner.lap(max(depth - self._runner.depth, 0), 1)
        if self._threads is None:
            counts = sorted({self._cores // 2, self._cores * 3 // 4, self._cores - 1, self._cores} - {0})
            self._threads = max(counts * 2, key=lambda threads: self._lap(depth, threads, TRIAL_TOKENS))
        return self._lap(depth, self._threads, LOOP_TOKENS), self._threads

    def _lap(self, depth, threads, tokens):
        runner = self._runner
        api.llama_memory_seq_rm(api.llama_get_memory(runner.context), 0, depth, -1)
        runner.depth = depth
        api.llama_set_n_threads(runner.context, threads, self._cores)
        return tokens / runner.lap(0, tokens)[1]


@contextmanager
def suspended(app):
    processes = app.engines()
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def reply_to(app, leg, number):
    subject = SUBJECTS[number % len(SUBJECTS)]
    if leg == "rewrite":
        app.paste((DATA / "ledger.txt").read_text())
    message = {
        "prose": f"Tell me a long story about {subject}.",
        "call": CALLS[number % len(CALLS)].format(subject),
        "rewrite": "Repeat all of this code, with Ledger renamed to Account.",
    }[leg]
    reply = app.ask(message, to_the_end=False)[0]
    app.type("\x1b")  # A call has led to an approval, or to a further step.
    pass_time(app, 0.5)
    app.type("\x0e")
    app.wait_for("lists the commands")
    return reply


def measure(leg, arguments, home, loop):
    sampling = f"seed = 1\nmax_tokens = {TOKENS[leg]}" + "\ntemperature = 0" * arguments.greedy
    prepare(home, arguments.model, ALL_ON, sampling=sampling, permissions="ask")
    rounds = []
    with TimedApp(home, *["--no-tools"] * (leg == "rewrite")) as app:  # With tools, the starter soon stops copying.
        for number in range(2 * arguments.rounds):
            if len(rounds) == arguments.rounds:
                break
            reply = reply_to(app, leg, number)
            tokens, is_call = reply.usage.output_tokens, bool(reply.calls) or not reply.text.strip()
            if (leg != "rewrite" and is_call != (leg == "call")) or not reply.tokens_per_second or tokens < LEAST[leg]:
                print(f"{leg}: left out, as not what was asked for: {reply.text[:60]!r} {reply.calls}", flush=True)
                continue
            with suspended(app):
                bare, threads = loop.speed(reply.usage.input_tokens + tokens // 2)
            rounds.append({"app": reply.tokens_per_second, "loop": bare, "tokens": tokens, "threads": threads})
            print(f"{leg}: {tokens} tokens at {reply.tokens_per_second:.1f} a second, loop {bare:.1f}", flush=True)
            record(arguments.folder, f"decoding-{leg}", rounds)
        app.quit()
    return rounds


def main():
    parser = parser_for(__doc__, TARGETS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--greedy", action="store_true", help="so that a small model keeps to the file")
    arguments = parser.parse_args()
    loop = BareLoop(arguments.model)
    with temporary_home() as home:
        for leg in arguments.legs or TARGETS:
            if rounds := measure(leg, arguments, home, loop):
                ratio = median(each["app"] / each["loop"] for each in rounds)
                figure = f"{ratio:.2f} ({median(each['loop'] for each in rounds):.1f} tokens a second)"
                report(f"{leg}: over the loop on {rounds[0]['threads']} threads", figure, TARGETS[leg])


if __name__ == "__main__":
    main()
