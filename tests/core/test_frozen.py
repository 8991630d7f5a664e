"""Whichever method is called first, a `frozen` class behaves as a frozen dataclass does."""

import copy
from dataclasses import FrozenInstanceError, asdict, field, replace

import pytest

from tuffy_tui.core.frozen import frozen


@pytest.fixture
def point():
    @frozen
    class Point:
        x: int
        secret: str = field(default="", repr=False)
        tags: tuple[str, ...] = field(default_factory=tuple)

    return Point


def without_init(kind, x):
    """As a decoder makes one."""
    vars(made := object.__new__(kind)).update(x=x, secret="s", tags=())
    return made


def test_it_takes_defaults_and_keywords_and_refuses_the_rest(point):
    assert asdict(replace(point(1), secret="s")) == {"x": 1, "secret": "s", "tags": ()}
    assert copy.deepcopy(point(x=2)) == point(2) != point(3)
    with pytest.raises(TypeError, match=r"Point.__init__.*'x'"):
        point()


def test_equality_can_be_the_first_use(point):
    assert without_init(point, 1) == without_init(point, 1) != without_init(point, 2)


def test_a_hash_can_be_the_first_use(point):
    assert hash(without_init(point, 1)) == hash(point(1, "s"))


def test_printing_can_be_the_first_use(point):
    assert repr(without_init(point, 1)).endswith("Point(x=1, tags=())")


def test_an_assignment_is_refused_even_as_the_first_use(point):
    with pytest.raises(FrozenInstanceError):
        without_init(point, 1).x = 2


def test_a_subclass_has_its_own_methods_whichever_is_used_first(point):
    @frozen
    class Named(point):
        name: str = ""

    assert point(1) != Named(1)
    assert Named(1, name="a") != Named(1, name="b")
