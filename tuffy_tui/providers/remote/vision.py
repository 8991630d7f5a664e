"""Guesses whether a remote model takes images, and recognises the errors that refuse one."""

import json
import re

from tuffy_tui.core.errors import ImageRefusedError, ProviderError, RejectedError, TransientError
from tuffy_tui.core.messages import Request
from tuffy_tui.engine.image_registry import images_in
from tuffy_tui.providers.remote.fields import Json, at

_KNOWN_TO_SEE = (
    r"(^|/)(gpt-4o(?!.*(audio|search))|gpt-4\.\d|gpt-[5-9]|chatgpt|o[13]\b(?!-mini|-preview)|o4|claude|gemini)"
    r"|vision|llava|pixtral|[-.\d]vl\b"
)
_ABOUT_AN_IMAGE = r"image|multi-?modal|\bvision|mmproj|inline_?data|content\W* must be a string"
_NO_IMAGES = (
    r"(not|n't|that) (support|accept|allow)s? (the )?(image|vision|multi)(?![\w ]*(format|type|size|larger|of ))"
    r"|images?( inputs?)?( modality)? (is |are )?(not |un)(supported|enabled)|only supported by certain models"
    r"|not a (multi-?modal|vision)|unknown variant .image_url|required for image input|mmproj|must be a string"
    r"|at most 0 image"
)
_PLACE = r"\b(?:messages|input|contents)(?:\.\w+|\[\d+\])+"


def is_known_to_see(model: str) -> bool:
    return bool(re.search(_KNOWN_TO_SEE, model, re.IGNORECASE))


def refuses_all_images(refusal: ImageRefusedError) -> bool:
    return bool(re.search(_NO_IMAGES, refusal.cause, re.IGNORECASE))


def image_refusal(error: ProviderError, request: Request, body: Json, model: str) -> ImageRefusedError | None:
    """The refusal of an image that `error` is, if it is one. Self-hosted servers answer 500 to an unreadable image."""
    is_lasting = isinstance(error, RejectedError) or (
        isinstance(error, TransientError) and re.match("The server (answered HTTP 500|reported an error)", error.cause)
    )
    message = f"{error.cause} {error.details if isinstance(error, RejectedError) else ''}".lower()
    message = message.replace(model.lower(), "") if re.search(_ABOUT_AN_IMAGE, model, re.IGNORECASE) else message
    images = list(images_in(request))
    if not (images and is_lasting and re.search(_ABOUT_AN_IMAGE, message)) or re.search("rate.?limit|per min", message):
        return None
    refusal = ImageRefusedError(error.cause, "Attach it in another format or size, or pick another model.")
    if refuses_all_images(refusal):
        return ImageRefusedError(error.cause, "Pick a model that is marked vision, with /model.")
    named = _named_in(message, body)
    suspects = [index for index, image in enumerate(images) if named is None or image.data in named]
    refusal.position = suspects[0] if len(suspects) == 1 else None
    return refusal


def _named_in(message: str, body: Json) -> str | None:
    """The part of the body at a path such as messages.2.content[0], as far as that leads."""
    if not (path := re.search(_PLACE, message)):
        return None
    part: object = body
    for step in re.findall(r"\w+", path[0]):
        if (inner := at(part, int(step[:9]) if step.isdecimal() else step)) is None or isinstance(inner, str):
            break
        part = inner
    return json.dumps(part)
