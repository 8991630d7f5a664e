"""Refusals, and the checks and counts that several protocols share."""

import json
import re

from .script import as_text

BASE64 = r"[A-Za-z0-9+/]+={0,2}"
IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


class Refused(Exception):
    def __init__(self, message, status=400, **details):
        self.message, self.status, self.details = message, status, details


class Overflow(Refused):
    pass


def require(condition, message, status=400, **details):
    if not condition:
        raise Refused(message, status, **details)


def only(mapping, allowed, message, status=400, **details):
    """Refuses the first key that is not among the words of `allowed`, naming it at the message's <>."""
    for key in mapping:
        require(key in allowed.split(), message.replace("<>", key), status, **details)


def plain_object(schema):
    return schema.get("type") == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}


def data_url(url):
    found = re.fullmatch(f"data:({'|'.join(IMAGE_TYPES)});base64,({BASE64})", url)
    require(found, "Invalid image URL. Expected a base64-encoded data URL with an image MIME type.")
    return ("image", *found.groups())


def arguments(text):
    require(isinstance(text, str), "Invalid type for 'arguments': expected a string.", code="invalid_type")
    try:
        return json.loads(text)
    except ValueError:
        return text


def size(*values):
    return sum(len(as_text(value).encode(errors="replace")) for value in values) // 4


def tokens(messages):
    """Counts messages that are lists of heard tuples. Images and signatures are not text."""

    def texts(kind, *values):
        return () if kind in ("image", "signature") else values if kind == "call" else values[:1]

    return sum(size(*(text for item in message for text in texts(*item))) + 4 for message in messages)
