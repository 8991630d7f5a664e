"""EPUB books, in their reading order."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from tuffy_tui.documents import refusals
from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.html import blocks_of
from tuffy_tui.documents.formats.layout import Block, sections_of
from tuffy_tui.documents.formats.package import Package, resolve, value_at
from tuffy_tui.text.encoding import decode_file


def read(package: Package) -> Iterator[Section]:
    return sections_of(_blocks(package))


def _blocks(package: Package) -> Iterator[Block]:
    main = resolve("", value_at(package.xml("META-INF/container.xml"), "rootfiles/rootfile", "full-path"))
    book = package.xml(main)
    parts = {item.get("id"): resolve(main, item.get("href", "")) for item in book.findall("manifest/item")}
    chapters = [parts[key] for entry in book.findall("spine/itemref") if (key := entry.get("idref")) in parts]
    if _encrypted_parts(package).intersection(chapters):
        raise refusals.copy_protected(package.name)
    titles = _chapter_titles(package, main, book)
    for chapter in chapters:
        blocks = blocks_of(decode_file(package.read(chapter)))
        # Many books set their headings as ordinary paragraphs in a larger font.
        if blocks and chapter in titles and not any(block.is_heading for block in blocks[:3]):
            yield Block(titles[chapter], is_heading=True)
        yield from blocks


def _encrypted_parts(package: Package) -> set[str]:
    """Fonts are often among them, in books without DRM too."""
    if not package.has(listing := "META-INF/encryption.xml"):
        return set()
    return {resolve("", each.get("URI", "")) for each in package.xml(listing).iter("CipherReference")}


def _chapter_titles(package: Package, main: str, book: Element) -> dict[str, str]:
    """The first entry for each part in the table of contents, of either version of the format."""
    titles: dict[str, str] = {}
    for item in book.findall("manifest/item"):
        is_contents = "nav" in item.get("properties", "").split() or "dtbncx" in item.get("media-type", "")
        if is_contents and package.has(part := resolve(main, item.get("href", ""))):
            with suppress(ParseError):  # The book can be read without it.
                contents = package.xml(part)
                for point in contents.iter("navPoint"):
                    target = resolve(part, value_at(point, "content", "src"))
                    titles.setdefault(target, point.findtext("navLabel/text") or "")
                for link in contents.findall(".//nav[@type='toc']//a"):
                    titles.setdefault(resolve(part, link.get("href", "")), "".join(link.itertext()))
    return titles
