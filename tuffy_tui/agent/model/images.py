"""Checking a request's pictures, and telling the user of each that the model will not get."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.context.images import MOST_BYTES, ImageFilter, images_of
from tuffy_tui.core.attachments import label, split
from tuffy_tui.core.entries import Unseen
from tuffy_tui.core.errors import ImageRefusedError, UsageError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.messages import Request
from tuffy_tui.core.pictures import image_of
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import counted, one_line, short_size


def why_no_vision(provider: Provider) -> str:
    """Why the model cannot see pictures. Empty if it can."""
    usual = f"{provider.name} cannot see pictures. Choose a model that is marked vision, with /model."
    return "" if provider.capabilities.images else provider.capabilities.why_no_images or usual


async def check_pictures(builder: RequestBuilder, conversation: Conversation) -> None:
    """Raise unless the model can be shown all the pictures of the newest message."""
    prompt = conversation.said[-1].prompt if conversation.said else None
    if not prompt or not conversation.said[-1].message.images:
        return
    if why := why_no_vision(builder.provider):
        raise UsageError(why, "Nothing was sent.")
    pictures = {image_of(each): each for each in split(prompt.text)[0] if each.kind == "image"}
    most, size = conversation.image_filter.most, sum(image.size for image in pictures)
    if len(pictures) > most or size > MOST_BYTES:
        has = f"This message has {counted(len(pictures), 'picture')}, of {short_size(size)} in all"
        remedy = "Send them in parts, or change max_images or max_side under [vision]. Nothing was sent."
        raise UsageError(f"{has}. A request takes {most}, of {short_size(MOST_BYTES)}.", remedy)
    image_cache = builder.history.images
    await image_cache.fetch(pictures)
    for image, attachment in pictures.items():
        if not image_cache.get(image.digest):
            cause = f"The picture {one_line(label(attachment))} is no longer kept."
            raise UsageError(cause, "Remove it, and attach it again. Nothing was sent.")


async def review_pictures(builder: RequestBuilder, emit: Emit) -> None:
    """Tell of the pictures that a request leaves out.

    The newest are saved again, since the store may have been full, or have lost them to a delete.
    """
    chat, image_cache = builder.conversation(), builder.history.images
    if images_of(chat.messages()):
        await builder.fetch_pictures(chat)
        await image_cache.add(filter(None, (image_cache.get(image.digest) for image in chat.said[-1].message.images)))
        _tell_of_those_left_out(builder, chat, emit)


async def without_the_refused(
    builder: RequestBuilder, request: Request, refusal: ImageRefusedError, emit: Emit
) -> Request:
    """The request without the picture that a server refused, or else without the last ones.

    It raises if nothing can be done.
    """
    provider, images, last = builder.provider, images_of(request.messages), request.messages[-1]
    if not images or (not provider.capabilities.images and last.images):  # An answer would be about nothing.
        raise refusal
    if not provider.capabilities.images:
        _tell_of_those_left_out(builder, builder.conversation(), emit)
        return replace(request, messages=ImageFilter(sees=False).applied(request.messages))
    named = [] if refusal.position is None else [image for _, image in images[refusal.position :][:1]]
    suspects = named or [image for place, image in images if place == images[-1][0]]
    digests = tuple(dict.fromkeys(image.digest for image in suspects))
    await builder.history.add(Unseen(provider.origin, digests), emit=emit)
    text = f"{provider.name} refused {counted(len(digests), 'picture')}, which it is not sent again."
    emit(Notice(f"{text} {refusal.cause}", refusal.remedy, "warning"))
    return without(request, digests)


def without(request: Request, digests: Iterable[str]) -> Request:
    return replace(
        request, messages=ImageFilter(most=sys.maxsize, refused=frozenset(digests)).applied(request.messages)
    )


def _tell_of_those_left_out(builder: RequestBuilder, chat: Conversation, emit: Emit) -> None:
    provider, shown_notices = builder.provider, builder.history.images.shown_notices
    outcome = chat.image_filter.outcome(chat.messages())
    counts = Counter(fate for _, fate in outcome)
    latest: dict[str, str] = {fate: image.digest for image, fate in outcome}
    some: dict[str, str] = {fate: counted(count, "picture") for fate, count in counts.items()}
    for fate, text, remedy in (
        ("blind", "{model} cannot see, so it gets a note in place of {some}.", "A model that sees gets them again."),
        ("older", "To keep the request small, it leaves out the oldest: {some}.", "Attach one again to ask about it."),
        ("lost", "The store no longer has {some} of this chat.", "The model is told so."),
    ):
        if (
            fate in some
            and (key := (builder.history.info.id, provider.origin, fate, latest[fate])) not in shown_notices
        ):
            shown_notices.add(key)
            emit(Notice(text.format(model=provider.name, some=some[fate]), remedy, "warning"))
