"""The `get_time` tool."""

import asyncio
import re
from datetime import datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Arguments, Output, ToolContext, ToolError

_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])([01]?\d)(?::?([0-5]\d))?")


async def get_time(arguments: Arguments, job: ToolContext) -> Output:
    zone = await asyncio.to_thread(_zone_named, arguments.get("timezone", ""))
    now = datetime.now(zone) if zone else datetime.now().astimezone()
    clock = now.isoformat(" ", "seconds")
    return Output(f"{now:%A} {clock[:19]} {now.tzinfo} (UTC{clock[19:]})", outcome=f"{now:%H:%M %Z}")


def _zone_named(name: str) -> tzinfo | None:
    """The time zone for an IANA name, a city or a UTC offset. `None` means the local one."""
    wanted = name.strip().lower().replace(" ", "_")
    if wanted in ("", "local"):
        return None
    if wanted in ("utc", "gmt", "z"):
        return timezone(timedelta())
    if offset := _OFFSET.fullmatch(wanted):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    keys = sorted(available_timezones(), reverse=True)
    zones = {key.lower().rpartition("/")[2]: key for key in keys} | {key.lower(): key for key in keys}
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    near = dict.fromkeys(zones[each] for each in get_close_matches(wanted[:60], zones, cutoff=0.75))
    remedy = f"Use a name such as {' or '.join(near) or 'Europe/Paris'}, or an offset such as UTC+2."
    raise ToolError(f"There is no time zone {one_line(name, 60)!r}.", remedy, kind="invalid_arguments")
