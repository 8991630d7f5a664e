"""The command line."""

import argparse
from collections.abc import Callable

from tuffy_tui import __version__
from tuffy_tui.core.settings import LIMIT_RULES, PRESET_RULES, SAMPLING_RULES, Rule
from tuffy_tui.core.tool_settings import MODES


def _checked(convert: Callable[[str], float], rule: Rule) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if rule.accepts(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {rule.wanted}")

    return parse


def make_parser() -> argparse.ArgumentParser:
    # No abbreviated flags: a script that used one would break when a later flag shares its start.
    parser = argparse.ArgumentParser(
        "tuffy",
        description="Chat with language models, local ones first. With no arguments, the full-screen app opens.",
        epilog="Exit status: 0 done, 1 failed, 2 usage or settings, 3 a limit was reached, 130 interrupted.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"tuffy {__version__}")
    add("--model", metavar="M", help="a preset, a model's name, a GGUF path or provider:model")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--continue", dest="latest", action="store_true", help="resume the latest chat")
    which.add_argument("--resume", metavar="ID", help="resume a chat by its id, or by the start of it")
    add("--context", metavar="N", type=_checked(int, PRESET_RULES["context"]), help="the context size, in tokens")
    add("--max-tokens", metavar="N", type=_checked(int, SAMPLING_RULES["max_tokens"]), help="the longest reply")
    add("--temperature", metavar="T", type=_checked(float, SAMPLING_RULES["temperature"]), help="0 is repeatable")
    add("--max-cost", metavar="USD", type=_checked(float, LIMIT_RULES["max_cost"]), help="a spending cap for the chat")
    add("--allow-remote", action="store_true", help="agree that a chat which was local may go to another machine")
    add("--no-tools", action="store_true", help="chat only, with no tools and no MCP servers")
    add("--permissions", choices=MODES, help="what tools may do unasked; with -p, what would ask is denied")
    add("--max-turns", metavar="N", type=_checked(int, LIMIT_RULES["max_turns"]), help="model requests for a message")
    add("--profile", metavar="NAME", help="an agent from .agents/agents")
    add("--trust", action="store_true", help="let this folder's .agents take effect, for this launch")
    add("--goal", metavar="TEXT", default="", help="with -p, work on until this is judged to be met")
    add("--verbose", action="store_true", help="unfold reasoning and tool output; with -p, on stderr")
    add("--debug", action="store_true", help="write each request to a private file in the logs folder")
    add("-p", "--print", dest="prompt", metavar="TEXT", help="run one turn without the UI; piped input is attached")
    add("--json", action="store_true", help="with -p, print one JSON event a line")

    groups = parser.add_subparsers(dest="group", metavar="COMMAND")
    models = groups.add_parser("models", help="list, pull, import").add_subparsers(dest="command", required=True)
    sessions = groups.add_parser("sessions", help="list, export").add_subparsers(dest="command", required=True)

    def command(
        group: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, text: str
    ) -> Callable[..., object]:
        return group.add_parser(name, help=text, description=text, allow_abbrev=False).add_argument

    for group, text in ((models, "list the models at hand"), (sessions, "list the saved chats, latest first")):
        command(group, "list", text)("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
    add_to_pull = command(models, "pull", "download a model from the catalog")
    add_to_pull("name", nargs="?", metavar="ID", help="an id from `models list`; without one, the best fit")
    add_to_import = command(models, "import", "add a GGUF file, or convert a Llama-architecture model")
    add_to_import("source", metavar="SOURCE", help="a GGUF file, a folder of safetensors, or a hub OWNER/NAME")
    add_to_import(
        "--quant",
        type=str.upper,
        choices=("Q4_0", "Q4_K_M", "Q8_0", "F16"),
        help="default: Q8_0 under a billion parameters, else Q4_0",
    )
    command(sessions, "export", "print a chat as Markdown")("id", metavar="ID", help="its id, or the start of it")
    return parser
