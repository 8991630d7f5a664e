"""What a Word file's styles decide: which paragraphs are headings, what is hidden, and the numbers of lists."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from tuffy_tui.documents.formats.layout import list_number
from tuffy_tui.documents.formats.package import value_at

_NUMBER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_BODY_LEVEL = "9"


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId", ""): style for style in root.findall("style")}

    def chain(self, style_id: str) -> Iterator[Element]:
        """A style, and then those that it is based on."""
        seen = set()
        while style_id not in seen and (style := self._styles.get(style_id)) is not None:
            seen.add(style_id)
            yield style
            style_id = value_at(style, "basedOn")

    def of(self, paragraph: Element) -> list[Element]:
        """Where a paragraph's properties come from, the strongest first."""
        return [paragraph, *self.chain(value_at(paragraph, "pPr/pStyle"))]

    def is_heading(self, paragraph: Element) -> bool:
        for source in self.of(paragraph):
            if level := value_at(source, "pPr/outlineLvl"):
                return level != _BODY_LEVEL
            if re.fullmatch(r"heading \d", value_at(source, "name"), re.IGNORECASE):
                return True
        return value_at(paragraph, "pPr/pStyle") == "Title"

    def is_hidden(self, run: Element) -> bool:
        for source in (run, *self.chain(value_at(run, "rPr/rStyle"))):
            if (vanish := source.find("rPr/vanish")) is not None:
                return vanish.get("val") not in ("0", "false", "off")
        return False


class Numbering:
    """Counts list items, and so has to be given the paragraphs in their order."""

    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {each.get("numId"): each for each in root.findall("num")}
        self._definitions = {each.get("abstractNumId"): each for each in root.findall("abstractNum")}
        self._counts: dict[Element, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def label(self, paragraph: Element) -> str:
        """The indent and the number or bullet before a paragraph, or "" if it is in no list."""
        list_id, depth = (self._setting(paragraph, name) for name in ("numId", "ilvl"))
        if (instance := self._lists.get(list_id)) is None or (definition := self._definition(instance)) is None:
            return ""
        # A list's own levels come last, and so replace those of its definition.
        every_level = [*definition.findall("lvl"), *instance.findall("lvlOverride/lvl")]
        levels = {int(each.get("ilvl", "0")): each for each in every_level}
        style_id = value_at(paragraph, "pPr/pStyle")
        by_style = next((key for key, each in levels.items() if style_id and value_at(each, "pStyle") == style_id), 0)
        level = int(depth or by_style)
        if level not in levels:
            return ""
        counts = self._counts.setdefault(definition, {})
        restart = value_at(instance, f"lvlOverride[@ilvl='{level}']/startOverride")
        if restart and (list_id, level) not in self._started:
            counts[level] = int(restart)
        else:
            counts[level] = counts.get(level, _start(levels[level]) - 1) + 1
        self._started.add((list_id, level))
        for deeper in [each for each in counts if each > level]:
            del counts[deeper]
        text = _label_text(levels, level, counts)
        return f"{'  ' * level}{text} " if text.strip() else ""

    def _setting(self, paragraph: Element, name: str) -> str:
        return next(filter(None, (value_at(each, f"pPr/numPr/{name}") for each in self._styles.of(paragraph))), "")

    def _definition(self, instance: Element) -> Element | None:
        definition = self._definitions.get(value_at(instance, "abstractNumId"))
        if definition is not None and (style_id := value_at(definition, "numStyleLink")):
            linked = (each for each in self._definitions.values() if value_at(each, "styleLink") == style_id)
            return next(linked, definition)
        return definition


def _start(level: Element) -> int:
    return int(value_at(level, "start", default="1"))


def _label_text(levels: dict[int, Element], level: int, counts: dict[int, int]) -> str:
    if value_at(levels[level], "numFmt") == "bullet":
        return "-" if value_at(levels[level], "lvlText").strip() else ""

    def number(found: re.Match[str]) -> str:
        if (source := levels.get(index := int(found[1]) - 1)) is None:
            return ""
        count = counts.setdefault(index, _start(source))
        style = value_at(source, "numFmt") if levels[level].find("isLgl") is None else "decimal"
        if style == "none":
            return ""
        return f"{count:02}" if style == "decimalZero" else list_number(count, _NUMBER_STYLES.get(style, "1"))

    return re.sub(r"%([1-9])", number, value_at(levels[level], "lvlText"))
