"""Making outside text safe to store and show, and numbers easy to read."""

import re
from collections.abc import Sequence

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters but for tab and newline, and the bidirectional overrides that reorder a terminal's row.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace lone surrogates, which undecodable file names bring and neither SQLite nor JSON APIs take."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _control_picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code == 0x0D:
        return ""
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def printable(text: str) -> str:
    """Show control characters as symbols, so that no terminal obeys them.

    It works a character at a time, and so gives the same result however a stream is chunked.
    """
    return _CONTROL.sub(_control_picture, text)


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.lstrip()[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def why_not_plain(text: str) -> tuple[str, str] | None:
    """A cause and a remedy, if a file that should be plain text was saved as something else."""
    if text.startswith("{\\rtf"):
        return "it is rich text.", "Save it as plain text. In TextEdit, that is Format > Make Plain Text."
    return ("it is not plain text.", "Save it as UTF-8.") if "\0" in text else None


def short_count(count: int) -> str:
    if count < 1000:
        return str(count)
    if count < 999_500:
        return f"{count / 1000:.{1 if count < 99_950 else 0}f}".removesuffix(".0") + "k"
    return f"{count / 1_000_000:.1f}".removesuffix(".0") + "M"


def short_window(window: int) -> str:
    return f"{window // 1024}k" if window % 1024 == 0 and window % 1000 and window < 2**20 else short_count(window)


def short_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{size / 1e6:.0f} MB"


def short_duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def dollars(amount: float) -> str:
    """With enough digits that a small cost does not look like none."""
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def without_last_word(text: str) -> str:
    """Drop the last word, whose tokens may change as typing goes on. It is capped, for unspaced scripts."""
    tail = text[-64:]
    return text[: len(text) - len(tail)] + re.sub(r"\s{0,32}\S{0,12}\Z", "", tail, count=1)
