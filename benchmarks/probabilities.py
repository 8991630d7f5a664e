"""How fast the app writes with the token view on, over its speed with the view off.

One reply is asked for again and again at temperature 0, so that each has the same tokens.
The order is off, on, on, off.
"""

from statistics import median, quantiles

from benchmarks.common import pass_time, report, temporary_home
from benchmarks.timed_app import TimedApp, parser_for, prepare, record

SPEED = "background = false\nsnapshot_gb = 0"
F9 = "\x1b[20~"


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="pairs of replies")
    parser.add_argument("--tokens", type=int, default=128)
    arguments, rounds, is_on = parser.parse_args(), [], False
    with temporary_home() as home:
        prepare(home, arguments.model, SPEED, sampling=f"temperature = 0\nmax_tokens = {arguments.tokens}")
        config = home / "config.toml"
        config.write_text("titles = false\n" + config.read_text() + "[memory]\nenabled = false\n")
        with TimedApp(home, "--no-tools") as app:
            if "SmolLM3" in arguments.model.name:
                app.write("/think off")
                app.type("\r")
                pass_time(app, 0.5)
            text = app.ask("Tell me a long story about a lighthouse.")[0].text
            for number in range(arguments.rounds):
                speeds = {}
                for wanted in (bool(number % 2), not number % 2):
                    if wanted != is_on:
                        is_on = wanted
                        app.type(F9)  # Switching it on scores the last reply, and the retry waits for that.
                        pass_time(app, 0.1)
                    app.write("/retry")
                    (reply,) = app.enter()
                    speeds["on" if is_on else "off"] = reply.tokens_per_second
                    print(f"on: {is_on}, {reply.tokens_per_second} a second, same: {reply.text == text}", flush=True)
                rounds.append(speeds)
                record(arguments.folder, "probabilities", rounds)
            app.quit()
    low, middle, high = quantiles([each["on"] / each["off"] for each in rounds], method="inclusive")
    figure = f"{middle:.3f} ({low:.2f} to {high:.2f}, {median(each['off'] for each in rounds):.1f} a second) "
    report("speed on over off: median (quartiles)", figure, "0.95")


if __name__ == "__main__":
    main()
