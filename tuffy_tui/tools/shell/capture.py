"""A command's bytes as plain text, in bounded memory."""

import codecs
import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_LONGEST_ESCAPE = 4096


class Capture:
    """Decodes output and strips terminal escapes, keeping the first and the last `keep` characters."""

    def __init__(self, keep: int) -> None:
        self._keep = keep
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = self._start = self._end = ""
        self._left_out = 0

    def feed(self, data: bytes, *, is_last: bool = False) -> str:
        """Take more bytes, and return the text that they complete."""
        text, self._held = self._held + self._decoder.decode(data, is_last), ""
        if unfinished := _UNFINISHED_ESCAPE.search(text, max(0, len(text) - _LONGEST_ESCAPE)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        text = _CONTROL.sub("", _ESCAPE.sub("", text))
        room = self._keep - len(self._start)
        self._start += text[:room]
        end = self._end + text[room:]
        self._end = end[-self._keep :]
        self._left_out += len(end) - len(self._end)
        return text

    def text(self) -> str:
        gap = f"\n[… {self._left_out:,} characters left out …]\n" if self._left_out else ""
        lines = (self._start + gap + self._end).split("\n")
        # A progress bar leaves only its last state.
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip("\n")
