"""Draw every screen and state on contact sheets, and list the text that is hard to read."""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.support.looks.frames import LOOKS, SIZES, dress, faint_words, frame_of, settled
from tests.support.looks.sheets import picture, sheets
from tests.support.looks.tours import TOURS, on_tour

_SIZES = {f"{width}x{height}": (width, height) for width, height in SIZES}


async def _photograph(tour, looks, sizes, only, pictures):
    """Each state is reached once. NO_COLOR is read at launch, and so takes a tour of its own."""
    with tempfile.TemporaryDirectory() as folder:
        async for user, state in on_tour(tour, Path(folder), no_color=looks == ["no-color"]):
            if only and state not in only:
                continue
            await settled(user)
            usual, faint = user.app.size, {}
            for look in looks:
                await dress(user, look)
                for size in sizes:
                    await user.pilot.resize_terminal(*_SIZES[size])
                    await settled(user)
                    pictures[state][look, size] = picture(frame := frame_of(user))
                    if look != "terminal":  # Its colours are the user's.
                        faint |= {f"{text} ({look})": ratio for text, ratio in faint_words(user, frame).items()}
            await dress(user, "dark")
            await user.pilot.resize_terminal(*usual)
            print(state, *(f"\n  faint, {ratio} to 1: {text}" for text, ratio in faint.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(prog="scripts/looks", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the sheets go")
    for name, choices in (("tours", TOURS), ("looks", LOOKS), ("sizes", _SIZES)):
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--states", nargs="+", help="only these, of those that the tours pass")
    wanted = parser.parse_args()
    (folder := wanted.folder.resolve()).mkdir(parents=True, exist_ok=True)
    coloured = [look for look in wanted.looks if look != "no-color"]
    for tour in wanted.tours:
        pictures = defaultdict(dict)
        for looks in filter(None, (coloured, ["no-color"] * ("no-color" in wanted.looks))):
            asyncio.run(_photograph(tour, looks, wanted.sizes, wanted.states, pictures))
        # Two looks of a state fill a sheet, the large sizes first.
        labelled = {
            f"{state} · {look} · {size}": pictures[state][look, size]
            for state in pictures
            for pair in (wanted.looks[:2], wanted.looks[2:])
            for some in (wanted.sizes[:2], wanted.sizes[2:])
            for look in pair
            for size in some
        }
        for number, sheet in enumerate(sheets(labelled) if labelled else (), 1):
            sheet.save(folder / f"{tour}-{number:02}.png", compress_level=1)


if __name__ == "__main__":
    main()
