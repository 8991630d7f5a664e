"""A document that is a zip archive of XML parts, as Office, OpenDocument and EPUB files are."""

import io
import posixpath
from functools import cache
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from tuffy_tui.documents import refusals

LARGEST_PART = 500_000_000


class Link(NamedTuple):
    """An Office part's link to another. `kind` is the last word of its type, such as "footnotes" or "chart"."""

    kind: str
    part: str


@cache
def local_name(name: str) -> str:
    """A tag or attribute without its namespace, which differs between versions of a format. `r:id` is "r-id"."""
    namespace, _, local = name.rpartition("}")
    return f"r-{local}" if namespace.endswith("/relationships") and "/package/" not in namespace else local


def value_at(element: Element, path: str, attribute: str = "val", default: str = "") -> str:
    found = element.find(path)
    return default if found is None else found.get(attribute, default)


def resolve(part: str, target: str) -> str:
    """The name of the part that a relative or absolute address in `part` means."""
    target = unquote(target.replace("\\", "/").partition("#")[0])
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), target)).lstrip("/")


class Package:
    """An open archive. `name` is what errors call it."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self._archive = ZipFile(io.BytesIO(data))
        self._members = {each.filename.replace("\\", "/").lower(): each for each in self._archive.infolist()}
        self._links: dict[str, dict[str, Link]] = {}

    def has(self, part: str) -> bool:
        return part.lower() in self._members

    def open(self, part: str) -> IO[bytes]:
        if not (member := self._members.get(part.lower())):
            raise refusals.damaged(self.name, f"its part {part} is missing")
        if member.flag_bits & 1:
            raise refusals.locked(self.name)
        return self._archive.open(member)

    def read(self, part: str) -> bytes:
        with self.open(part) as file:
            if self._members[part.lower()].file_size > LARGEST_PART:
                raise refusals.out_of_memory(self.name)
            return file.read()

    def xml(self, part: str) -> Element:
        """A part's tree, with `local_name` applied to all its names."""
        root = fromstring(self.read(part))
        for element in root.iter():
            element.tag = local_name(element.tag)
            if element.keys():
                element.attrib = {local_name(key): value for key, value in element.items()}
        return root

    def root_tag(self, part: str) -> str:
        with self.open(part) as file:
            return local_name(next(iterparse(file, ["start"]))[1].tag)

    def links(self, part: str) -> dict[str, Link]:
        """An Office part's links to parts that exist, by their ids."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            links = {
                each.get("Id", ""): Link(each.get("Type", "").rpartition("/")[2], resolve(part, each.get("Target", "")))
                for each in (self.xml(listing) if self.has(listing) else ())
                if each.get("TargetMode") != "External"
            }
            self._links[part] = {key: link for key, link in links.items() if self.has(link.part)}
        return self._links[part]

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]

    def linked_xml(self, part: str, kind: str) -> Element:
        """The first linked part of a kind, or an empty element if there is none."""
        parts = self.linked(part, kind)
        return self.xml(parts[0]) if parts else Element(kind)

    def main_part(self) -> str:
        """An Office file's main part, or "" for any other file."""
        return next(iter(self.linked("", "officeDocument")), "")
