"""Pictures are identified by a digest of their content. Entries refer to that, and the data is stored separately."""

from collections.abc import Iterable
from dataclasses import replace

from tuffy_tui.core.attachments import Attachment, picture_details, split, with_pictures_by_name
from tuffy_tui.core.entries import Body, Prompt, Reply
from tuffy_tui.core.messages import Image, ToolResult

# How each kind starts in base64.
_SIGNATURES = {"iVBORw0KGg": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


def digest_of(data: str) -> str:
    from hashlib import sha256

    return sha256(data.encode(errors="replace")).hexdigest()[:32]


def media_type_of(data: str) -> str:
    """The media type of base64 data, or empty for a type that no model accepts."""
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), "")


def with_digest(image: Image) -> Image:
    """The image with its digest and size filled in."""
    return image if image.digest else replace(image, digest=digest_of(image.data), size=len(image.data) * 3 // 4)


def as_attachment(name: str, image: Image) -> Attachment:
    return Attachment("image", name, f"{image.width}x{image.height}, {image.size} bytes, {image.digest}")


def image_of(attachment: Attachment) -> Image:
    """The image that an attachment refers to, without its data."""
    width, height, size, digest = picture_details(attachment)
    return Image(digest=digest, width=width, height=height, size=size)


def images_in(message: str) -> list[Image]:
    return [image_of(each) for each in split(message)[0] if each.kind == "image"] if "<image" in message else []


def lasting_images(bodies: Iterable[Body | None]) -> dict[str, Image]:
    """The images that are stored with these entries, by digest. Captures are not among them."""
    found: list[Image] = []
    for body in bodies:
        if isinstance(body, Prompt):
            found += images_in(body.text)
        elif isinstance(body, ToolResult):
            found += body.images
    in_order = sorted(found, key=lambda image: bool(image.data))  # A copy with data replaces one without.
    return {image.digest: image for image in in_order if image.digest and not image.is_captured}


def text_of(body: Body | None) -> str:
    """The text of a message as search sees it, with pictures by their names."""
    if isinstance(body, Prompt):
        return with_pictures_by_name(body.text)
    return body.text if isinstance(body, Reply) else ""
