"""Renders a request as prompt text, supplying whatever support for tools the chat template lacks."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tuffy_tui.core.errors import TemplateError
from tuffy_tui.core.messages import NO_REPLY, Message, Request, ToolSpec
from tuffy_tui.engine.reasoning_switch import ReasoningSwitch
from tuffy_tui.engine.template import ChatTemplate
from tuffy_tui.engine.tool_calls import prompted, replay
from tuffy_tui.engine.tool_calls.derive import TemplateProber, Traits
from tuffy_tui.engine.tool_calls.patterns import TAG
from tuffy_tui.engine.tool_calls.reader import ReplyReader
from tuffy_tui.engine.tool_calls.syntax import Syntax

_TAIL = 200


class PromptRenderer:
    def __init__(
        self,
        template: ChatTemplate,
        escape: Callable[[str], str] = str,
        specials: frozenset[str] = frozenset(),
        endings: frozenset[str] = frozenset(),
    ) -> None:
        """`escape` breaks up special tokens. It is applied to all outside text, not to Tuffy's or the template's."""
        prober = TemplateProber(template, specials, endings)
        self.traits = prober.traits()
        self.framing = prober.framing()
        self.syntax = self.traits.syntax or prompted.SYNTAX
        self.is_prompted = self.traits.syntax is None
        self._sample_call = prober.sample(prompted.SAMPLE_CALL) if self.traits.replays_calls else ""
        self.reasoning = ReasoningSwitch(template, self.framing)
        self._end_of_listing = prober.end_of_listing()
        self._end_of_answer = prober.end_of_answer().lstrip()
        self._start_of_reply = prober.start_of_reply()
        has_tags = specials.issuperset(prompted.RESULT_TAGS) and not self.is_prompted
        self._results_as_message = prompted.results_in_tags if has_tags else prompted.results_as_text
        self._template = template
        self._escape = escape
        self._escaped_tool = lru_cache(maxsize=1024)(self._escape_tool)
        # Tags that are plain text may be part of an answer, such as one about XML.
        self._ignored = {tag for tag in TAG.findall(self.syntax.text) if tag in specials}
        self._ignored |= {*TAG.findall(self.syntax.closing)[-1:], *self.syntax.interludes}

    def render(self, request: Request, *, open_reply: bool = True) -> str:
        shaped = self.reasoning.for_template(prompted.with_tool_advice(request))
        try:
            prompt = self._render(shaped, self.traits, open_reply)
        except TemplateError:
            if not (request.tools and self.traits.lists_tools):
                raise
            # Templates that walk a schema fail on many a valid one.
            prompt = self._render(shaped, self.traits._replace(lists_tools=False), open_reply)
        if not open_reply:
            return prompt
        if request.messages[-1].results and self._end_of_answer and prompt.endswith(self._end_of_answer):
            prompt += self._start_of_reply  # Gemma 4 ends its turn after a step with text, and opens no other.
        return self.reasoning.enforced(prompt, request)

    def reader(
        self, prompt: str, tools: Sequence[ToolSpec], syntax: Syntax | None = None, wrong_openings: Collection[str] = ()
    ) -> ReplyReader:
        if not tools:
            return ReplyReader(prompt[-_TAIL:], self.framing)
        names = [tool.name for tool in tools]
        return ReplyReader(prompt[-_TAIL:], self.framing, syntax or self.syntax, names, self._ignored, wrong_openings)

    def _render(self, request: Request, traits: Traits, open_reply: bool) -> str:
        tools = tuple(map(self._escaped_tool, request.tools))
        messages = [self._escape_message(message) for message in request.messages]
        system = messages[0].text if messages[0].role == "system" else None
        situation = (
            self._escape(request.situation) if system and request.messages[0].text.endswith(request.situation) else ""
        )
        # The situation goes after the tools, or they would be prefilled again for each folder.
        is_moved = bool(tools and traits.lists_tools and situation and self._end_of_listing)
        if is_moved:
            messages[0] = Message("system", messages[0].text.removesuffix(situation).rstrip())
        elif tools and not traits.lists_tools:
            rest = messages if system is None else messages[1:]
            messages = [Message("system", self._with_listing(system or "", tools, situation)), *rest]

        def render(messages: Sequence[Message]) -> str:
            shaped = tuple(self._shaped(messages, traits))
            listed = tools if traits.lists_tools else ()
            prompt = self._template.render(replace(request, messages=shaped, tools=listed), open_reply=open_reply)
            if not is_moved:
                return prompt
            listing, end, rest = prompt.partition(self._end_of_listing)
            return f"{listing.rstrip()}\n\n{situation}{end}{rest}" if end else prompt

        # A system message that was added for the listing moves every later message along.
        forms = enumerate(
            (replay.verbatim_form(each, self.syntax) for each in request.messages),
            len(messages) - len(request.messages),
        )
        steps = {index: written for index, written in forms if written}
        if traits.replays_calls and any(messages[index].reasoning for index in steps):
            # Where the template drops a step's reasoning, so does Tuffy: the model was trained without it.
            marked = [
                replace(each, reasoning=replay.mark(at)) if at in steps else each for at, each in enumerate(messages)
            ]
            kept = render(marked)
            steps = {at: each for at, each in steps.items() if not messages[at].reasoning or replay.mark(at) in kept}
        if steps:
            with suppress(TemplateError):
                laid_out = render(_with_placeholders(messages, steps))
                if prompt := replay.spliced(laid_out, steps, self.syntax, self.framing.markers):
                    return prompt
        return render(messages)

    def _with_listing(self, system: str, tools: Sequence[ToolSpec], situation: str) -> str:
        """Add the tool list to the system prompt. The situation stays last, so other chats share the cache up to it."""
        listing = prompted.listing(tools, self._sample_call or self.syntax.write([prompted.SAMPLE_CALL]))
        return "\n\n".join(filter(None, (system.removesuffix(situation).rstrip(), listing, situation)))

    def _shaped(self, messages: Sequence[Message], traits: Traits) -> list[Message]:
        shaped: list[Message] = []
        for message in self._one_call_a_step(messages) if self.syntax.between is None else messages:
            last = shaped[-1].role if shaped else None
            if message.calls and not traits.replays_calls:
                text = "\n".join(filter(None, (message.text, self.syntax.write(message.calls))))
                message = Message("assistant", text, message.reasoning)
            elif message.results and not traits.takes_results:
                message = self._results_as_message(message.results)
            if message.role == last == "user":
                message = Message("user", f"{shaped.pop().text}\n\n{message.text}")
            elif (last, message.role) == ("tool", "user") and not traits.takes_user_after_results:
                shaped.append(Message("assistant", NO_REPLY))
            shaped.append(message)
        return shaped

    @staticmethod
    def _one_call_a_step(messages: Sequence[Message]) -> Iterator[Message]:
        """Split up the steps that have several calls, which another model may have made."""
        for index, message in enumerate(messages):
            if len(message.results) > 1:
                for number, pair in enumerate(zip(messages[index - 1].calls, message.results, strict=False)):
                    if number:
                        yield Message("assistant", calls=pair[:1])
                    yield Message("tool", results=pair[1:])
            else:
                yield replace(message, calls=message.calls[:1])

    def _escape_message(self, message: Message) -> Message:
        escape = self._escape
        calls = (
            replace(call, id=escape(call.id), name=escape(call.name), arguments=self._escape_json(call.parsed or {}))
            for call in message.calls
        )
        results = (
            replace(each, call_id=escape(each.call_id), name=escape(each.name), text=escape(each.as_text), error="")
            for each in message.results
        )
        return Message(message.role, escape(message.text), escape(message.reasoning), (), tuple(calls), tuple(results))

    def _escape_tool(self, tool: ToolSpec) -> ToolSpec:
        return ToolSpec(self._escape(tool.name), self._escape(tool.description), self._escape_json(tool.schema))

    def _escape_json(self, value: object) -> str:
        """Dump `value` with each string escaped first, since a JSON escape could hide a special token."""

        def escaped(value: Any) -> Any:
            if isinstance(value, dict):
                return {self._escape(key): escaped(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(escaped, value))
            return self._escape(value) if isinstance(value, str) else value

        return json.dumps(escaped(value), ensure_ascii=False)


def _with_placeholders(messages: Sequence[Message], steps: dict[int, replay.VerbatimStep]) -> list[Message]:
    """Replace `steps` by placeholders, and give their results the call ids that the model wrote."""
    changed = list(messages)
    for index, written in steps.items():
        changed[index] = replay.placeholder(messages[index], index)
        if written.ids and index + 1 < len(messages):
            pairs = zip(messages[index + 1].results, written.ids, strict=False)
            changed[index + 1] = replace(
                messages[index + 1], results=tuple(replace(each, call_id=id) for each, id in pairs)
            )
    return changed
