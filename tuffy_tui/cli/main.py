"""The `tuffy` command. Each branch imports only what it needs, so that all of them start quickly."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from tuffy_tui.cli.arguments import parse
from tuffy_tui.cli.console import EXIT_DONE, EXIT_FAILED, EXIT_INTERRUPTED, current_folder, exit_status_of, tell
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import Paths


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
            if sys.platform == "win32" and not stream.isatty():  # It would get a legacy code page, and CRLF.
                stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    # httpx would import its own command line, and with it click and much of Rich. It does well without.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except TuffyError as error:
        tell(f"tuffy: {error}")
        return exit_status_of(error)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILED
    except Exception as error:  # noqa: BLE001
        _report_bug(error, as_event=arguments.json and arguments.prompt is not None)
        return EXIT_FAILED
    return status


def _report_bug(error: Exception, *, as_event: bool) -> None:
    from tuffy_tui.core.crashes import report_bug

    bug = report_bug(error, Paths.for_user())
    tell(f"tuffy: {bug}")
    if as_event:  # A program that reads the events waits for a result.
        from tuffy_tui.cli.printers import print_json
        from tuffy_tui.core.events import Result

        print_json(Result("", "failed", error=bug.cause, remedy=bug.remedy))


def acp(arguments: Namespace, _: Paths) -> None:
    from tuffy_tui.acp.run import run_agent

    run_agent(_launch(arguments))


def _run(arguments: Namespace) -> int:
    if arguments.run:
        from pkgutil import resolve_name

        return resolve_name(arguments.run)(arguments, Paths.for_user()) or EXIT_DONE

    if arguments.prompt is not None:
        from tuffy_tui.cli.headless import run_headless

        return run_headless(_launch(arguments), arguments)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The app needs a terminal.", 'For pipes and scripts, use: tuffy -p "TEXT"')

    # A key's echo waits for Textual's next frame. A high rate is free when idle, since the frame timer then stops.
    os.environ.setdefault("TEXTUAL_FPS", "200")
    os.environ.setdefault("ESCDELAY", "40")
    gc.disable()  # Until the first frame: start-up makes many lasting objects, and little garbage.
    from tuffy_tui.ui.run import run_app

    return run_app(_launch(arguments))


def _launch(arguments: Namespace) -> LaunchOptions:
    return LaunchOptions(
        current_folder(),
        model=arguments.model,
        resume=arguments.resume,
        resume_latest=arguments.latest,
        context=arguments.context,
        load_anyway=arguments.load_anyway,
        sampling=Sampling(arguments.temperature, max_tokens=arguments.max_tokens),
        verbose=arguments.verbose,
        debug=arguments.debug,
        max_cost=arguments.max_cost,
        allow_remote=arguments.allow_remote,
        no_tools=arguments.no_tools,
        permissions=arguments.permissions,
        max_turns=arguments.max_turns,
        profile=arguments.profile,
        trust=arguments.trust,
        incognito=arguments.incognito,
        images=tuple(arguments.images),
        files=tuple(arguments.files),
        system=arguments.system,
        think=arguments.think,
        is_scripted=arguments.prompt is not None,
    )
