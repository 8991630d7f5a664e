"""Text from a file that may be in any usual encoding, or no text at all."""

import codecs
import re

from tuffy_tui.core.text import decode_file

_SAMPLE_BYTES = 32_768
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_OTHER_SCRIPTS = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"]
_NEVER_IN_TEXT = re.compile("[\x00-\x06\x0e-\x19\x1c\x1d\ufffd]")
_MOST_STRAY = 0.02


def text_of(data: bytes) -> str | None:
    """`None` for a binary file."""
    codec = None if data.startswith(_MARKS) else _unmarked_utf16(data) or _other_script(data)
    text = decode_file(data.decode(codec, "replace").encode() if codec else data)
    start = text[:_SAMPLE_BYTES]
    most = _MOST_STRAY * len(start)
    if start.count("\0") > most or len(_NEVER_IN_TEXT.findall(start)) > 2 + most:
        return None
    return text.replace("\0", "␀")  # Logs and fixed-width exports hold a few.


def _unmarked_utf16(data: bytes) -> str | None:
    """Spaces, digits and Latin letters have a zero for their high byte, and next to nothing has one for its low."""
    even, odd = (data[start:_SAMPLE_BYTES:2].count(0) for start in (0, 1))
    if len(data) % 2 or max(even, odd) < max(10 * min(even, odd), min(len(data), _SAMPLE_BYTES) / 20, 2):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _other_script(data: bytes) -> str | None:
    """Western accents stand alone among ASCII letters. In other scripts the high bytes come in runs."""
    first = re.search(rb"[\x80-\xff]", data)
    if not first or b"\0" in data[:_SAMPLE_BYTES]:
        return None
    sample = data[first.start() :][:_SAMPLE_BYTES]
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rpartition(b"\n")[0] or sample
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    stray = sample.decode("utf-8", "replace").count("\ufffd")
    if stray < max(4, sum(runs) / 5) or sum(run for run in runs if run > 2) < sum(runs) / 3:
        return None
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()
    return best.encoding if best else None
