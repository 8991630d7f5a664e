"""A message with its attachments, as the one string that is stored and that the model reads.

    <file name="src/parser.py">
    ...
    </file>

    <output command="pytest -q">
    ...
    </output>

    <image name="cat.jpg">
    1024x768, 81234 bytes, 0123456789abcdef0123456789abcdef
    </image>

    What was typed.

The blocks come first, so that they can be read ahead while the rest is typed. A block's text is never escaped: if it
spells the closing tag, the tag gets a number, as in `<file-2>`. Typed text that starts like a block gets a backslash.
An image's block has exactly that form, and names its bytes by their digest (`core/pictures.py`).
A `<documents>` block stands for files that are searched and not sent. Its first line ends with their index's key.
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import Literal, NamedTuple, cast

from tuffy_tui.text.formatting import counted, one_line

Kind = Literal["file", "paste", "output", "image", "documents"]
PICTURE_NAMES = r"(?i)\.(png|jpe?g|jfif|gif|webp|avif|bmp|tiff?|ico|p[bgp]m|hei[cf])\Z"
GAP = "\n\n"
_TOO_LONG = "Too long to show here. The passages that matter come with each message."
_OPENING_SHOWN = 200

_NAME = r'"(?:[^"\\\n]|\\.)*+"'
_IMAGE_FACTS = "[1-9][0-9]{0,4}x[1-9][0-9]{0,4}, [0-9]{1,9} bytes, [0-9a-f]{32}"
_KIND = rf"file|paste|output|documents|image(?= name={_NAME}>\n{_IMAGE_FACTS}\n</image>)"
_OPENS = rf"<(({_KIND})(?:-[0-9]{{1,9}})?)(?: (?:name|command)=({_NAME}))?>\n"
_OPENING = re.compile(_OPENS)
_LOOKALIKE = re.compile(rf"\\*+{_OPENS}")
_PICTURE = re.compile(rf"<image name=({_NAME})>\n{_IMAGE_FACTS}\n</image>")


class Attachment(NamedTuple):
    """An attached file, paste, command output or image. `name` is its path or command; a paste needs none."""

    kind: Kind
    name: str
    text: str


def joined(attachments: Iterable[Attachment], typed: str) -> str:
    typed = "\\" + typed if _LOOKALIKE.match(typed) else typed
    return GAP.join(filter(None, [*map(_block, attachments), typed]))


def split(message: str) -> tuple[list[Attachment], str]:
    """The inverse of `joined`. Any other string is typed text alone."""
    attachments, position = [], 0
    while found := _block_at(message, position):
        attachments.append(found[0])
        position = found[1] + len(GAP)
    typed = message[position:]
    return attachments, typed.removeprefix("\\") if _LOOKALIKE.match(typed) else typed


def cut_blocks(message: str) -> tuple[list[str], str]:
    """A message's blocks as they are written, and the rest: `GAP.join(blocks) + rest` is exactly the message."""
    blocks, start, end = [], 0, 0
    while found := _block_at(message, start):
        end = found[1]
        blocks.append(message[start:end])
        start = end + len(GAP)
    return blocks, message[end:]


def gist(message: str) -> str:
    """A message's text for a title or a list: what was typed, or else what was attached."""
    attachments, typed = split(message)
    return typed if typed.strip() else ", ".join(each.name or each.text[:200] for each in attachments)


def with_pictures_by_name(message: str) -> str:
    """Replace each image block by its name, so that search neither matches nor shows its digest."""
    return _PICTURE.sub(lambda block: f"[Picture: {block[1][1:-1]}]", message) if "<image" in message else message


def label(attachment: Attachment) -> str:
    name = attachment.name
    return {"image": name or "Picture", "output": f"$ {name}"}.get(attachment.kind, name) or "Pasted text"


def documents_block(name: str, amount: str, key: str) -> Attachment:
    """The attachment for files that are indexed. `amount` is such as "40 files"."""
    return Attachment("documents", name, f"{amount}, index {key}\n{_TOO_LONG}")


def index_key(attachment: Attachment) -> str:
    """The key in a `documents_block`. Empty for any other attachment."""
    found = re.match(r".*, index ([0-9a-f]{12})\n", attachment.text) if attachment.kind == "documents" else None
    return found[1] if found else ""


def copy_key(name: str, text: str) -> str:
    """The key of the index of an attachment's own text. No path has a NUL, so it is never the key of files on disk."""
    from hashlib import sha256

    return sha256(f"\0\0{name}\0{text}".encode(errors="replace")).hexdigest()[:12]


@lru_cache(maxsize=16)  # Each key press asks, and the message may have megabytes.
def with_stubs(message: str, positions: tuple[int, ...]) -> str:
    """The message with only the opening words of the attachments at `positions`."""
    attachments, typed = split(message)

    def stub(attachment: Attachment) -> Attachment:
        return attachment._replace(text=f"{one_line(attachment.text, _OPENING_SHOWN)}\n[{_TOO_LONG}]")

    return joined((stub(each) if place in positions else each for place, each in enumerate(attachments)), typed)


def picture_details(attachment: Attachment) -> tuple[int, int, int, str]:
    """Width, height, bytes and digest."""
    width, height, size, digest = re.split("x|(?: bytes)?, ", attachment.text)
    return int(width), int(height), int(size), digest


def size_of(attachment: Attachment) -> str:
    if attachment.kind == "image":
        return "{}×{}".format(*picture_details(attachment))
    if attachment.kind == "documents":
        return one_line(attachment.text.partition(", index ")[0], 40)
    breaks = attachment.text.rstrip("\n").count("\n")
    return counted(breaks + 1, "line") if breaks else counted(len(attachment.text), "character")


def _block(attachment: Attachment) -> str:
    kind, name, text = attachment
    closing_tags = set(re.findall(rf"</({kind}(?:-[0-9]+)?)>", text))
    tag = (
        kind if kind not in closing_tags else next(tag for n in count(2) if (tag := f"{kind}-{n}") not in closing_tags)
    )
    named = f" {'command' if kind == 'output' else 'name'}={json.dumps(name, ensure_ascii=False)}"
    return f"<{tag}{named if name or kind == 'image' else ''}>\n{text}\n</{tag}>"


def _block_at(message: str, position: int) -> tuple[Attachment, int] | None:
    """The attachment whose block starts at `position`, and where that block ends."""
    if not (opening := _OPENING.match(message, position)):
        return None
    closing = f"\n</{opening[1]}>"
    end = message.find(closing, opening.end())
    gap = message[end + len(closing) : end + len(closing) + len(GAP)]
    if end < 0 or gap not in (GAP, ""):
        return None
    try:
        name = json.loads(opening[3] or '""')
    except ValueError:
        return None
    return Attachment(cast(Kind, opening[2]), name, message[opening.end() : end]), end + len(closing)


def merge_messages(*messages: str) -> str:
    """Merge messages into one, with all their attachments in front."""
    if len(written := [message for message in messages if message]) == 1:
        return written[0]  # This runs at each key, so avoid parsing an attachment of megabytes.
    parts = [split(message) for message in messages]
    attachments = [each for attached, _ in parts for each in attached]
    return joined(attachments, GAP.join(typed for _, typed in parts if typed))
