"""Declaring sub-commands. Their functions are given by name, so that only the chosen one is imported."""

import argparse
from collections.abc import Callable


class Subcommands:
    def __init__(self, parser: argparse.ArgumentParser, *, required: bool = True) -> None:
        self._choices = parser.add_subparsers(title="commands", prog=parser.prog, metavar="COMMAND", required=required)

    def group(self, name: str, text: str) -> "Subcommands":
        return Subcommands(self._parser(name, text))

    def add(self, name: str, text: str, run: str, *, prints_json: bool = False) -> Callable[..., object]:
        """Add a command and return its `add_argument`. `run` is `module:function` in `cli`, given args and paths."""
        parser = self._parser(name, text)
        parser.set_defaults(run=f"tuffy_tui.cli.{run}")
        if prints_json:
            parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
        return parser.add_argument

    def _parser(self, name: str, text: str) -> argparse.ArgumentParser:
        return self._choices.add_parser(name, help=text, description=text, allow_abbrev=False)
