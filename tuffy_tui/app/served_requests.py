"""Completes a request from a client of the server, which sends its whole chat each time."""

import hashlib
from binascii import a2b_base64
from dataclasses import replace

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import Image, Message, Request
from tuffy_tui.core.pictures import digest_of
from tuffy_tui.engine.image_registry import images_in, with_images
from tuffy_tui.providers.base import Provider
from tuffy_tui.tools.pictures.preparing import prepare

MOST_PICTURES = 64
_MOST_CHARACTERS_OF_STEPS = 8_000_000
# A request does not say which chat it belongs to. A fixed set of folders keeps a batch job from making thousands.
_SNAPSHOT_FOLDERS = 8


class RequestPreparer:
    """Remembers, in memory only, the latest pictures and the tool calls as the model wrote them.

    A template may spell a call otherwise than the model did, and each step of a tool loop would then be read twice.
    """

    def __init__(self) -> None:
        self._pictures: dict[tuple[str, int], Image] = {}
        self._steps: dict[tuple[str, str], Message] = {}

    async def prepared(self, request: Request, provider: Provider, max_side: int) -> Request:
        """The request with its pictures converted, its earlier calls as written, and a folder for its snapshots."""
        images = list(dict.fromkeys(images_in(request)))
        if images and not provider.capabilities.images:
            raise UsageError(f"{provider.name} does not support images.", "Use a model that is marked vision.")
        if len(images) > MOST_PICTURES:
            raise UsageError(f"A request can have {MOST_PICTURES} pictures at most.", "Leave out the older ones.")
        converted = {image: await self._converted(image, number, max_side) for number, image in enumerate(images, 1)}
        messages = tuple(self._as_written(each, provider) for each in with_images(request, converted.get).messages)
        return replace(request, messages=messages, session=_session_of(request))

    def remember(self, step: Message, provider: Provider) -> None:
        if step.calls and step.native:
            steps = self._steps
            steps[provider.origin, step.calls[0].id] = step
            while sum(len(each.native) for each in steps.values()) > _MOST_CHARACTERS_OF_STEPS:
                del steps[next(iter(steps))]

    def _as_written(self, message: Message, provider: Provider) -> Message:
        """The engine uses `native` only while the text and the calls are unchanged."""
        step = self._steps.get((provider.origin, message.calls[0].id)) if message.calls else None
        if not step or message.reasoning not in ("", step.reasoning):
            return message
        return replace(message, native=step.native, reasoning=step.reasoning)

    async def _converted(self, image: Image, number: int, max_side: int) -> Image:
        key = digest_of(image.data), max_side
        known = self._pictures.pop(key, None)
        converted = known or (await prepare(a2b_base64(image.data), f"Picture {number}", max_side)).image
        self._pictures[key] = converted
        if len(self._pictures) > MOST_PICTURES:
            del self._pictures[next(iter(self._pictures))]
        return converted


def _session_of(request: Request) -> str:
    """The same folder for each request of one chat. The engine finds a matching prefix in any folder."""
    first = next((message.text for message in request.messages if message.role != "system"), "")
    return f"served-{hashlib.sha256(first.encode()).digest()[0] % _SNAPSHOT_FOLDERS}"
