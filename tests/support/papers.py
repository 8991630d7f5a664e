"""Long documents, in which a few facts can be found."""

from pathlib import Path

from tests.support.pdfs import write_pdf

HERON = "The heron colony at Marsh End counted 412 nests in spring."
KILN = "The brick kiln was rebuilt by Ottoline Verga after the flood."


def padding(seed, paragraphs=1):
    """Paragraphs of about 600 characters, on nothing that a test asks about."""
    return "\n\n".join(
        " ".join(f"Clause {seed}x{at}x{n} restates the general provisions of the schedule." for n in range(10))
        for at in range(paragraphs)
    )


def long_text(*facts):
    """About 60,000 characters, with the facts spread through them."""
    return "\n\n".join(f"{padding(at, 90 // len(facts))}\n\n{fact} {padding(at + 50)}" for at, fact in enumerate(facts))


def write_report(path="report.pdf", pages=80):
    """`HERON` is on page 41."""
    write_pdf(Path(path), *(f"{HERON if page == 41 else ''} {padding(page)}" for page in range(1, pages + 1)))


def write_folder(name="papers", others=40):
    folder = Path(name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "birds.md").write_text(f"# Birds\n\n{HERON}\n")
    (folder / "kiln.txt").write_text(KILN)
    for number in range(others):
        (folder / f"other{number}.txt").write_text(padding(number))
    return folder


def write_sales(path="sales.csv", rows=3000):
    """Returns the total of `amount`."""
    amounts = [(row * 37) % 331 for row in range(rows)]
    lines = (f"{row},{('North', 'South', 'East')[row % 3]},{amount}" for row, amount in enumerate(amounts))
    Path(path).write_text("\n".join(["order,region,amount", *lines]))
    return sum(amounts)
