"""Detects a file's encoding and decodes it. Every part of Tuffy reads files this way."""

# Only common encodings: with all that it knows, chardet takes some ASCII for UTF-7, and French for Hebrew.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8-r"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
_UTF_8_NAMES = (None, "ascii", "utf-8-sig")
SNIFFED_BYTES = 8192


def encoding_of(data: bytes) -> str:
    """The name of the data's codec. ASCII that declares no charset counts as UTF-8, so that edits can add any text."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
    return "utf-8" if found["encoding"] in _UTF_8_NAMES else str(found["encoding"])


def decode_file(data: bytes) -> str:
    """Decode a file, dropping any byte order mark and turning every line ending into a newline."""
    return data.decode(encoding_of(data), "replace").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_binary(data: bytes) -> bool:
    """Whether the data is a PDF or has many null characters. A few are allowed, since logs have them."""
    start = data[:SNIFFED_BYTES]
    return start.startswith(b"%PDF-") or (b"\0" in start and decode_file(start).count("\0") > len(start) // 1000)
