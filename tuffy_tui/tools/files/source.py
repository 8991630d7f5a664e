"""A text file as the file tools show it."""

import re

from tuffy_tui.documents.kinds import HTML_SUFFIXES, suffix_of
from tuffy_tui.text.encoding import decode_file

_BASE64 = re.compile(r"""(;base64,|"(?:image/\w+|application/pdf)": ?")([A-Za-z0-9+/=]{500,})""")


def source_text(data: bytes, name: str) -> str:
    """A file's text, exactly as `edit_file` matches it, but without the pictures inside a page or notebook."""
    text = decode_file(data)
    if suffix_of(name) not in (*HTML_SUFFIXES, ".ipynb"):
        return text
    return _BASE64.sub(lambda found: f"{found[1]}[{len(found[2]):,} characters of base64 left out]", text)
