"""Showing a spreadsheet's number as its format code says, such as `0.0%` or `d mmm yyyy`."""

import operator
import re
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from typing import NamedTuple

EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[+-]|am/pm|a/p|y+|m+|d+|h+|s+|.', re.I | re.S)
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?[0-9.]+)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+|\[(h+|m+|s+)\]", re.I)
_WORDED_DATE = {"yyyy": "%Y", "yy": "%y", "mmmmm": "%b", "mmmm": "%B", "mmm": "%b", "mm": "%m"}
_WORDED_DATE |= {"dddd": "%A", "ddd": "%a", "dd": "%d"}
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


class _Format(NamedTuple):
    """One of a code's alternatives, which semicolons separate. `date_parts` are in lower case."""

    tokens: tuple[str, ...]
    date_parts: tuple[str, ...]
    condition: re.Match[str] | None


@cache
def _formats(code: str) -> list[_Format]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [
        _Format(
            tuple(tokens),
            tuple(token.lower() for token in tokens if _DATE_PART.fullmatch(token)),
            next(filter(None, map(_CONDITION.fullmatch, tokens)), None),
        )
        for tokens in parts[:3]
    ]


def shown(value: float, code: str, epoch: datetime = EPOCH_1900) -> str:
    """The text in the cell. A date in digits alone is in ISO form, since its order depends on the viewer's country."""
    chosen, number = _chosen(value, _formats(code))
    if not chosen.date_parts:
        return _number(number, chosen.tokens).strip()
    with suppress(OverflowError):
        if not any(part.startswith(("mmm", "ddd")) for part in chosen.date_parts):
            return _iso(value, chosen.date_parts, epoch)
        return _worded_date(_moment(value, epoch), chosen)
    return f"{value:.15g}"


def exact(value: float, code: str, epoch: datetime) -> str:
    """The value for a table: unrounded and with its unit, a date in ISO form, and an identifier as it is shown."""
    if parts := _formats(code)[0].date_parts:
        with suppress(OverflowError):
            return _iso(value, parts, epoch)
    unit = _unit(code)
    if unit == "identifier":
        return shown(value, code)
    return plain_number(value * 100 if unit == "%" else value) + unit


def plain_number(value: float) -> str:
    """A number that cannot be misread: 1.234 becomes 1.2340, since some countries write 1234 as 1.234."""
    text = f"{value:.15g}"
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


@cache
def _unit(code: str) -> str:
    tokens = _formats(code)[0].tokens
    if re.fullmatch(r"00[-0\\ ]*", code):
        return "identifier"
    if "%" in tokens:
        return "%"
    currency = re.search("[$€£¥₹]", "".join(map(_literal, tokens)))
    return currency[0] if currency else ""


def _chosen(value: float, formats: list[_Format]) -> tuple[_Format, float]:
    """The alternative for a value, and the number that it gets: one for negative numbers writes its own sign."""
    if formats[0].condition:
        for each in formats:
            if not each.condition or _COMPARISONS.get(each.condition[1], operator.ne)(value, float(each.condition[2])):
                return each, value
    elif value < 0 and len(formats) > 1:
        # A format that shows the sign only by a colour would lose it here.
        has_sign = re.search("[-−(▼]", "".join(map(_literal, formats[1].tokens)))
        return formats[1], -value if has_sign else value
    elif value == 0 and len(formats) > 2:
        return formats[2], value
    return formats[0], value


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token.startswith(("[", "_", "*")):
        return ""
    return token[1:-1] if token.startswith('"') else token.removeprefix("\\")


def _number(value: float, tokens: tuple[str, ...]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        general = f"{value:.15g}"
        return "".join(general if token.lower() in ("general", "@") else _literal(token) for token in tokens)
    if "/" in tokens[places[0] : places[-1] + 2] and "?" in tokens:  # A fraction is as clear in decimals.
        return f"{value:.15g}"
    start, end = places[0], places[-1] + 1
    start -= tokens[start - 1 : start] == (".",)
    size = Decimal(f"{abs(value):.15g}").scaleb(2 * tokens.count("%"))
    while tokens[end : end + 1] == (",",):  # Each comma after the digits means "in thousands".
        size, end = size.scaleb(-3), end + 1
    digits = _digits(size, tokens[start : places[-1] + 1])
    sign = "-" if value < 0 and digits.strip("0.,") else ""
    return sign + "".join(map(_literal, tokens[:start])) + digits + "".join(map(_literal, tokens[end:]))


def _digits(size: Decimal, pattern: tuple[str, ...]) -> str:
    text = "".join(map(_literal, pattern))
    mantissa, has_exponent, _ = text.upper().partition("E")
    whole, _, decimals = mantissa.partition(".")
    places = sum(map(decimals.count, _DIGITS))
    if has_exponent:
        return f"{float(size):.{places}E}"
    rounded = size.quantize(Decimal(1).scaleb(-places), context=_ROUNDING)
    before, _, after = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    before = before.lstrip("0").zfill(whole.count("0"))
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    if whole.strip("0#?,") and "," not in whole:  # Other characters stand among the digits, as in a phone number.
        left, filled = list(before), ""
        for character in reversed(whole):
            filled = (character if character not in _DIGITS else left.pop() if left else "") + filled
        before = "".join(left) + filled
    return f"{before}.{after}" if after else before


def _moment(value: float, epoch: datetime) -> datetime:
    if epoch == EPOCH_1900 and 1 <= value < 60:  # Excel counts a 29 February 1900.
        value += 1
    return epoch + timedelta(seconds=round(value * 86400))


def _iso(value: float, parts: tuple[str, ...], epoch: datetime) -> str:
    letters = {part.strip("[]")[0] for part in parts}
    if parts[0].startswith("["):
        minutes, seconds = divmod(round(abs(value) * 86400), 60)
        duration = f"{'-' if value < 0 else ''}{minutes // 60}:{minutes % 60:02}"
        return f"{duration}:{seconds:02}" if "s" in letters else duration
    moment = _moment(value, epoch)
    time = moment.time().isoformat("seconds" if "s" in letters else "minutes") if letters & {"h", "s"} else ""
    return time if time and not letters & {"y", "d"} else f"{moment.date()} {time}".rstrip()


def _worded_date(moment: datetime, chosen: _Format) -> str:
    text = ""
    for token in chosen.tokens:
        if (part := token.lower()).startswith("h"):
            return text + moment.time().isoformat("seconds" if "ss" in chosen.date_parts else "minutes")
        if part in ("d", "m"):
            text += str(moment.day if part == "d" else moment.month)
        else:
            text += moment.strftime(_WORDED_DATE[part]) if part in _WORDED_DATE else _literal(token)
    return text
