import os
import re
from datetime import UTC, datetime

import psutil
import pytest

from tests.support.jobs import Bench
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.clock import get_time
from tuffy_tui.tools.system import system_stats


@pytest.mark.parametrize(
    ("zone", "ending"),
    [("", ")"), ("UTC", "+00:00)"), ("Asia/Tokyo", "+09:00)"), ("tokyo", "+09:00)"), ("GMT-3:30", "-03:30)")],
)
async def test_the_time_is_now_in_the_zone_asked_for(zone, ending):
    before = datetime.now(UTC).replace(microsecond=0)
    text = (await get_time({"timezone": zone}, Bench().job)).text
    weekday, clock, offset = re.fullmatch(r"(\w+) (\S+ \S+) .* \(UTC(.+)\)", text).groups()
    told = datetime.fromisoformat(clock + offset)
    assert before <= told <= datetime.now(UTC) and weekday == f"{told:%A}" and text.endswith(ending)


@pytest.mark.parametrize(("zone", "hint"), [("New Yrok", "America/New_York"), ("../zone", "Europe/Paris")])
async def test_an_unknown_zone_gets_a_hint(zone, hint):
    with pytest.raises(ToolError, match=hint):
        await get_time({"timezone": zone}, Bench().job)


async def test_statistics_name_processes_and_no_more(monkeypatch):
    monkeypatch.setattr(psutil, "pids", lambda: [os.getpid()])
    text = (await system_stats({}, Bench().job)).text
    name = re.escape(f"{psutil.Process().name()} (pid {os.getpid()})")
    assert re.search(rf"\nTop by CPU: ({name} \d+%|all idle)\nTop by memory: {name} [\d.]+ [MG]B$", text)
    assert re.search(r"CPU: \d+% of \d+ cores?\nMemory: \d+% used.*\nDisk: \d+% used", text)
