import asyncio

from tuffy_tui.agent.idle import IdleScheduler, Priority
from tuffy_tui.core.paths import Paths


async def test_a_lesser_job_starts_over_when_the_prefill_is_at_work_and_waits_for_it():
    idle, steps = IdleScheduler(Paths.for_user()), []

    async def job():
        await idle.pause(0)
        steps.append("began")
        await asyncio.sleep(0 if steps[1:] else 60)
        steps.append("ended")

    idle.start(Priority.MEMORY, job)
    await asyncio.sleep(0.01)
    idle.report("Reading ahead")
    await asyncio.sleep(0.1)
    assert steps == ["began"]
    idle.report("")
    await idle.tasks[Priority.MEMORY]
    assert steps == ["began", "began", "ended"]


async def test_a_bug_in_a_job_is_logged_and_goes_no_further():
    async def job():
        raise ValueError("broken job")

    idle = IdleScheduler(paths := Paths.for_user())
    idle.start(Priority.TITLE, job)
    await idle.tasks[Priority.TITLE]
    assert "ValueError" in (paths.logs / "errors.log").read_text()
