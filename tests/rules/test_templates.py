from itertools import permutations, product

import numpy as np
import pytest

from neuri.rules.families import Families
from neuri.rules.spec import evaluate
from neuri.rules.templates import broadcast, names, reduced, template, with_new_axis

X = dict(zip(names("x", 4), (2, 3, 5, 7), strict=True))


def shape_of(shape, symbols):
    return tuple(evaluate(extent, symbols) for extent in shape)


@pytest.mark.parametrize(("count", "keep"), list(product((1, 2, 3), (False, True))))
def test_a_reduction_has_numpys_shape(count, keep):
    axes = names("d", count)
    shape = reduced(tuple(X), axes, keep)
    for chosen in permutations((0, -3, 2, -1), count):
        expected = np.zeros(tuple(X.values())).sum(chosen, keepdims=keep).shape
        assert shape_of(shape, X | dict(zip(axes, chosen, strict=True))) == expected


@pytest.mark.parametrize("axis", range(-5, 5))
def test_a_new_axis_goes_where_numpy_puts_it(axis):
    expected = np.expand_dims(np.zeros(tuple(X.values())), axis).shape
    assert shape_of(with_new_axis(tuple(X), "d", "1"), X | {"d": axis}) == expected


def test_broadcasting_agrees_with_numpy():
    shape, requires = broadcast(("a", "b"), ("c",), ("d", "e"))
    for a, b, c, d, e in product((0, 1, 3), repeat=5):
        symbols = {"a": a, "b": b, "c": c, "d": d, "e": e}
        if all(evaluate(each, symbols) for each in requires):
            assert shape_of(shape, symbols) == np.broadcast_shapes((a, b), (c,), (d, e))
        else:
            with pytest.raises(ValueError, match="mismatch"):
                np.broadcast_shapes((a, b), (c,), (d, e))


def test_a_template_whose_example_breaks_its_constraints_is_our_bug():
    with pytest.raises(ValueError, match="breaks its constraints"):
        template("toy.f(x, n)", {"x": "a"}, ["a"], ["n > a"])


def test_an_operator_has_the_templates_of_all_its_families():
    families = Families("toy.{}".format)
    families.family("conv#d pad")(lambda api: iter([f"{api}(x)"]))
    families.family("conv2d")(lambda api: iter([f"{api}(x, y)"]))
    assert list(families) == ["toy.conv1d", "toy.conv2d", "toy.conv3d", "toy.pad"]
    assert list(families["toy.conv2d"]()) == ["toy.conv2d(x)", "toy.conv2d(x, y)"]
    assert list(families["toy.pad"]()) == ["toy.pad(x)"]
