"""`view_image` and `capture_image`."""

import asyncio
from dataclasses import replace

from tuffy_tui.config.sections import VisionSettings
from tuffy_tui.core.errors import UsageError
from tuffy_tui.tools.base import Access, Arguments, Job, Output, ToolError
from tuffy_tui.tools.files.access import contents, locate, missing
from tuffy_tui.tools.pictures.capturing import capture, ways_to_capture
from tuffy_tui.tools.pictures.limits import LARGEST_FILE
from tuffy_tui.tools.pictures.preparing import prepare, require_pillow, too_large


async def view_image(settings: VisionSettings, arguments: Arguments, job: Job) -> Output:
    place = await locate(arguments["path"], job)
    await job.permit(Access("read", str(place.path)))
    try:
        data = await asyncio.to_thread(contents, place, LARGEST_FILE)
    except ToolError as error:
        if error.kind == "too_large":  # Not by the setting that it names.
            raise ToolError(str(too_large(place.name)), kind=error.kind) from error
        raise
    if data is None:
        raise await missing(place)
    try:
        image, has_more = await prepare(data, place.name, settings.max_side)
    except UsageError as error:
        raise ToolError(error.cause, error.remedy, "unreadable") from error
    # The digest tells a file that has changed from one that is only looked at again.
    text = f"{place.name}{', its first frame' * has_more} (version {image.digest[:6]})"
    return Output(text, (image,), f"{image.width}×{image.height}")


async def capture_image(settings: VisionSettings, arguments: Arguments, job: Job) -> Output:
    if (source := arguments["source"]) not in ("camera", "screen"):
        raise ToolError("The source must be camera or screen.", kind="invalid_arguments")
    await require_pillow()
    commands = await ways_to_capture(source, settings.camera)
    await job.permit(Access("capture", source))
    image, _ = await prepare(await capture(source, commands, job.paths), "The capture", settings.max_side)
    text = f"What the {source} shows now (version {image.digest[:6]})"
    return Output(text, (replace(image, is_captured=True),), f"{image.width}×{image.height}")
