"""Chat with a real model in an empty home, and save the screen at each step."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from tests.support.models import SMALL, STARTER, real_model
from tests.support.server import sealed_off
from tests.support.user import running
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import Paths

FOLDER = Path(__file__).resolve().parent.parent / "screenshots"
SLOW = 600
LAUNCH = {"size": (120, 34), "context": 2048, "sampling": Sampling(temperature=0)}
TRIP = (
    "I am planning four days in Lisbon in May, with 600 euros. Suggest a first day.",
    "I don't eat meat. What should I try there?",
    "Where could I go by train for a day?",
    "What should I pack?",
    "Which viewpoints are best at sunset?",
    "How do I get around?",
    "What would a good last day be?",
    "Which souvenirs are worth buying?",
    "What can I do if it rains?",
    "Which neighbourhood is good to stay in?",
    "Where can I hear fado?",
    "Is there a beach nearby?",
    "How do I reach the airport?",
    "Which phrases should I learn?",
    "Which museum should I not miss?",
    "Do people tip there?",
)


def is_summarising(user):
    return getattr(user.view.transcript.items[-1], "is_live", False)


def save(user, name):
    # The fonts would come from another site, which a README may not load.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", user.app.export_screenshot(title="Tuffy"), flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Fira Code, Menlo, DejaVu Sans Mono, Consolas, monospace")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)  # Or some viewers drop the spaces that align a row.
    (FOLDER / f"{name}.svg").write_text(svg, encoding="utf-8")
    print(name)


async def edit_a_file():
    Path("shopping.txt").write_text("apples\nmilk\nbread\n")
    async with running(model="1.7B", **LAUNCH | {"context": None}) as user:
        await user.send('Edit shopping.txt: replace "milk" with "oat milk"')
        await user.sees("Yes, once", seconds=SLOW)
        await user.pilot.pause(0.2)
        save(user, "approval")


async def main():
    await edit_a_file()
    async with running(model="1.7B", **LAUNCH) as user:
        await user.ask("What is a palindrome? One sentence.", SLOW)
        await user.ask("Write a short Python function that checks for one, ignoring case.", SLOW)
        await user.paste("Now write three tests for it")
        await user.until(lambda: "draft 0" not in user.screen)
        save(user, "chat")
        await user.press("ctrl+n")
        for question in TRIP:
            await user.send(f"{question} Two sentences.")
            conductor = user.chat
            await user.until(lambda c=conductor: not c.running or is_summarising(user), SLOW)
            if conductor.running:
                await user.until(
                    lambda: len(user.view.transcript.items[-1].text) > 100 or not is_summarising(user), SLOW
                )
                await user.pilot.pause(0.1)
                save(user, "compaction")
                await user.rests(SLOW)
                break
        await user.press("ctrl+r")
        await user.sees("Search every message", "messages ·")
        save(user, "sessions")


if __name__ == "__main__":
    models = [real_model(STARTER), real_model(SMALL)]
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary).resolve()
        os.environ.update(HOME=str(home), TUFFY_HOME=str(home / ".tuffy"), **sealed_off())
        for folder in (Paths.for_user().models, home / "notes", FOLDER):
            folder.mkdir(parents=True, exist_ok=True)
        for model in models:
            (Paths.for_user().models / model.name).symlink_to(model)
        os.chdir(home / "notes")
        asyncio.run(main())
