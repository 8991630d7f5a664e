"""Reading numbers and dates as people write them."""

import calendar
import re
from datetime import datetime
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]
DateOrder = Literal["day", "month"]

_BLANKS = {"", "-", "--", "–", "—", ".", "..", "?", "n/a", "n.a.", "na", "nan", "null", "none", "nil", "#n/a", "\\n"}
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\\.?|zł|Kč|Fr\\.|Rs\\.?"
_UNIT = rf"(?:[A-Z]{{1,2}}\$|[$€£¥₹₽₩₺₪%]|{_CODES})"
_NUMBER = re.compile(
    rf"(?P<before>[-−–+(\s]*(?P<first_unit>{_UNIT})?[-−–+(\s]*)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9])?)\.?(?P<exponent>[eE][-+]?[0-9]{1,2})?"
    rf"(?P<after>[)\s]*(?P<last_unit>{_UNIT})?[-)\s]*)"
)
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}}))(\{mark}[0-9]+)?"
    )
    for mark, group in ((".", "[,'’ \xa0\u202f]"), (",", "[.'’ \xa0\u202f]"))
}
_NO_DIGIT = re.compile("[^0-9]")
_MOST_DIGITS = 15  # More do not survive as a floating-point number.
_TIME = r"(?:,?[ T]+(\d{1,2}):(\d\d)(?::(\d\d)(\.\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d:?\d\d)?)?"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"(?:[a-z]{{3,9}}, )?{_PART}([-/., ]+){_PART}[-/., ]+(\d{{1,4}}){_TIME}", re.IGNORECASE | re.ASCII)
_MONTHS = {
    name.lower(): number for names in (calendar.month_name, calendar.month_abbr) for number, name in enumerate(names)
}
_MONTHS["sept"] = 9


class Number(NamedTuple):
    value: int | float
    unit: str


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def number_in(text: str, mark: DecimalMark) -> Number | None:
    """The number that a text is, if `mark` is its decimal mark. An identifier such as 007 is none."""
    if not (found := _NUMBER.fullmatch(text)) or not (digits := _DIGITS[mark].fullmatch(found["digits"])):
        return None
    signs = found["before"] + found["after"]
    if signs.count("(") != signs.count(")") or is_identifier(text):
        return None
    whole, decimals, exponent = _NO_DIGIT.sub("", digits[1]), digits[2] or ".", found["exponent"] or ""
    value = int(whole) if decimals == "." and not exponent else float(f"0{whole}.{decimals[1:]}{exponent}")
    if len(whole) > _MOST_DIGITS:
        value = float(value)
    is_negative = any(sign in signs for sign in "-−–(")
    return Number(-value if is_negative else value, found["first_unit"] or found["last_unit"] or "")


def is_number(text: str) -> bool:
    return bool(number_in(text, ".") or number_in(text, ","))


def is_identifier(text: str) -> bool:
    """Whether a text is digits that a number would not keep: a postcode, a phone number or a long id."""
    if text.startswith("+"):
        return len(text) > 9 and text[1:].replace(" ", "").isdigit()
    return text.isdigit() and ((text[0] == "0" and len(text) > 1) or len(text) > _MOST_DIGITS)


def looks_like_a_date(text: str) -> bool:
    """Whether a text has a date's form, whatever its digits are."""
    if not (found := _DATE.fullmatch(text)):
        return False
    first, separator, second, third = found.groups()[:4]
    if not (first.isdigit() and second.isdigit()):
        return (first.lower() in _MONTHS and second.isdigit()) or (second.lower() in _MONTHS and first.isdigit())
    if len(first) == 4:
        return len(second) <= 2 and len(third) <= 2 and separator != " "
    # With a short year and points, only the padded form is a date: 1.2.10 is a version.
    has_year = len(third) == 4 or (len(third) == 2 and (separator != "." or len(first + second) == 4))
    return len(first) <= 2 and len(second) <= 2 and has_year and separator != " "


def date_in(text: str, order: DateOrder) -> str | None:
    """A date, with any time, in ISO form. `order` says what comes first in one such as 01/02/2024."""
    if not looks_like_a_date(text) or not (found := _DATE.fullmatch(text)):
        return None
    first, separator, second, third, hour, minute, seconds, fraction, half, zone = found.groups("")
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif not first.isdigit() or (second.isdigit() and order == "month" and "." not in separator):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000
    hours = int(hour or 0) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hour or 0)
    try:
        month_number = _MONTHS.get(month.lower()) or int(month)
        moment = datetime(century + int(year), month_number, int(day), hours, int(minute or 0), int(seconds or 0))
    except ValueError:
        return None
    if not hour:
        return moment.date().isoformat()
    offset = f"{zone[:3]}:{zone[-2:]}" if zone.startswith(("-", "+")) else "Z" if zone else ""
    return f"{moment.isoformat(' ')}{fraction}{offset}"
