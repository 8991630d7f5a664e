"""Frozen dataclasses whose methods are each generated when first called.

Generating them takes half a millisecond a class. The first frame imports some 70 classes, and uses a few.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")
_METHODS = ("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Like `dataclass(frozen=True)`, for a class with no `__post_init__` that defines none of the methods itself."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would spend time on making one up.
    dataclass(cls, init=False, repr=False, eq=False)
    for name in _METHODS:
        setattr(cls, name, _generating(cls, name))
    return cls


def _generating(cls: type[Any], name: str) -> Callable[..., object]:
    """A method that replaces itself with that of a real frozen dataclass, and then calls it."""

    def method(*arguments: object, **named: object) -> object:
        model = make_dataclass(
            cls.__name__,
            [(each.name, each.type, copy(each)) for each in fields(cls)],
            namespace={"__doc__": cls.__doc__},
            init=name == "__init__",
            repr=name == "__repr__",
            eq=name in ("__eq__", "__hash__"),
            frozen=True,
        )
        setattr(cls, name, generated := getattr(model, name))
        return generated(*arguments, **named)

    return method
