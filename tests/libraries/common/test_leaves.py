import dataclasses
from collections import UserDict, deque
from types import SimpleNamespace

import numpy as np
import pytest

from neuri.libraries.common.leaves import leaves, type_names


@dataclasses.dataclass
class Pair:
    z: object
    a: object


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    only: object


def listed(value):
    return leaves([value], iter, np.ndarray)


@pytest.mark.parametrize(
    "value",
    [
        Pair(1, 2),
        Pair(Slotted(1), [Slotted({"key": 2})]),
        SimpleNamespace(b=2, a=1),
        UserDict(b=1, a=deque([2])),
    ],
)
def test_ordinary_objects_are_looked_into_in_a_fixed_order(value):
    assert listed(value) == [1, 2]


def test_an_object_that_refers_to_itself_is_listed_once():
    value = SimpleNamespace(a=1)
    value.again = [value]
    assert listed(value) == [1]


def test_a_tuple_that_is_returned_twice_is_listed_twice():
    shape = (2, 3)
    assert listed([shape, shape]) == [2, 3, 2, 3]


def test_what_shows_no_parts_is_listed_as_it_is():
    found = listed([(n for n in [1]), lambda: 1, {1}, None])
    assert type_names(found) == {"generator", "function", "set"}
