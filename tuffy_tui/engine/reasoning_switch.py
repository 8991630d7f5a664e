"""Finds how a chat template switches reasoning on and off, by rendering it each way."""

import re
from dataclasses import replace

from tuffy_tui.config.presets import EFFORTS, nearest_effort
from tuffy_tui.core.errors import TemplateError
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.core.reasoning import Framing
from tuffy_tui.engine.template import PROBE_DATE, ChatTemplate
from tuffy_tui.engine.tool_calls.replay import trailing_markers

_USUAL_EFFORTS = ("low", "medium", "high")
_SAMPLE = Request((Message("system", "sample"), Message("user", "sample")), PROBE_DATE)


class ReasoningSwitch:
    """Applies a request's reasoning settings to the template."""

    def __init__(self, template: ChatTemplate, framing: Framing) -> None:
        self._template, self._framing = template, framing
        unset, on, off = self._sample(None), self._sample(True), self._sample(False)
        # A template that prints any effort it is given was trained on the usual three, and on those that it names.
        named = [each for each in EFFORTS if each in _USUAL_EFFORTS or re.search(f"[\"']{each}[\"']", template.source)]
        by_effort = {effort: prompt for effort in named if (prompt := self._sample(True, effort))}
        self.efforts = tuple(by_effort) if len(set(by_effort.values())) > 1 else ()
        self.can_switch = bool(on and off and on != off) or bool(self.efforts)
        reasoning_efforts = [each for each in self.efforts if not self._is_closed(by_effort[each])]
        self._effort_for_on = nearest_effort("medium", reasoning_efforts) if self._is_closed(on) else None
        self._effort_for_off = self.efforts[0] if self.efforts and on == off and not self._is_closed(off) else None
        self._empty_block = trailing_markers(off, framing.markers) if self._is_closed(off) else ""
        openers = "|".join(map(re.escape, framing.closers))
        opening = re.match(rf"\s*(?:{openers})\n?", self._empty_block)
        self._opening = opening[0] if opening else ""
        self.default = None  # Whether the model reasons when nothing is set, if its template tells.
        if self._is_closed(unset) or (on != off == unset):
            self.default = False
        elif framing.closer_due(unset) or (self.can_switch and unset == on):
            self.default = True

    def is_on(self, request: Request) -> bool | None:
        return request.think if self.can_switch and request.think is not None else self.default

    def is_barred(self, request: Request) -> bool:
        """Whether reasoning is forbidden. A budget of 0 does so without the switch, which may invalidate the cache."""
        is_off = self.can_switch and request.think is False
        return is_off or request.sampling.reasoning_budget == 0 or bool(request.written or request.grammar)

    def for_template(self, request: Request) -> Request:
        """The request, with its effort changed to one that the template takes."""
        if request.think is None:
            return request
        wanted = nearest_effort(request.effort, self.efforts) if request.effort else self._effort_for_on
        return replace(request, effort=wanted if request.think else self._effort_for_off)

    def enforced(self, prompt: str, request: Request) -> str:
        """End the prompt in an open reasoning block if the reply is to reason, and in no open one if it is not.

        Left to open the block itself, a small model closes it at once under a system prompt that it does not know.
        """
        closer, is_on = self._framing.closer_due(prompt), self.is_on(request)
        bare = prompt.removesuffix(trailing_markers(prompt, self._framing.markers))
        if self.is_barred(request):
            if self._empty_block and (closer or is_on):
                return bare + self._empty_block
            return prompt + (closer or "")
        return bare + self._opening if is_on and self._opening and not closer else prompt

    def _is_closed(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(tuple(self._framing.closers.values()))

    def _sample(self, think: bool | None, effort: str | None = None) -> str:
        try:
            return self._template.render(replace(_SAMPLE, think=think, effort=effort))
        except TemplateError:
            return ""
