"""What a request demands of its reply: a tool call, or JSON that matches a schema."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.messages import Request
from tuffy_tui.engine.child.constraint import Constraint
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.json_answers.grammar import grammars_for
from tuffy_tui.engine.tool_calls.grammar import grammar_for
from tuffy_tui.engine.tool_calls.patterns import GAP, before_any_slot
from tuffy_tui.engine.tool_calls.syntax import Syntax


class ReplyForm:
    """Makes the constraints for one reply. If it `is_demanded`, the reply may have no free text after its reasoning."""

    def __init__(self, request: Request, syntax: Syntax, vocabulary: Vocabulary) -> None:
        self.must_call = request.must_call and bool(request.tools)
        self.is_demanded = not request.grammar and (self.must_call or bool(request.schema))
        self._schema = request.schema
        self._tools = tuple(tool for tool in request.tools if tool.name in (request.callable_tools or [tool.name]))
        self._syntax = replace(syntax, between=None) if request.calls_once else syntax
        self._vocabulary = vocabulary

    def calls(self) -> Constraint | None:
        """The constraint for the calls, from their opening marker on."""
        return self._compiled(grammar_for(self._syntax, self._tools, uses_schemas=uses) for uses in (True, False))

    def forced_call(self) -> tuple[Constraint, list[int]]:
        """The tokens that open a call, and the constraint for what follows them."""
        if not (constraint := self.calls()):
            raise ProviderError("This model cannot be made to call a tool.", "Leave the choice to it, or pick another.")
        opening = self._vocabulary.continuation(before_any_slot(self._syntax.openings[0]).replace(GAP, ""))
        # SentencePiece may put a space after a special token, and the model then writes the rest itself.
        return constraint, list(takewhile(lambda token: constraint.accept([token]), opening))

    def answer(self, start: str) -> tuple[Constraint, str]:
        """The constraint for a JSON answer that has begun with `start`, and that start unless it does not fit."""
        if not (constraint := self._compiled(grammars_for(self._schema))):
            raise ProviderError("This model cannot be held to JSON.", "Pick another.")
        if not start or constraint.accept(self._vocabulary.spell_out(start)):
            return constraint, start
        constraint.free()
        return self.answer("")

    def _compiled(self, grammars: Iterable[str]) -> Constraint | None:
        return next(filter(None, (Constraint.of(grammar, self._vocabulary) for grammar in grammars)), None)
