import itertools
import math

import pytest
import torch

from neuri.graph.program import Call, Source, TensorType
from neuri.libraries.common import dtypes, recipes
from neuri.libraries.torch.adapter import tensors
from tests.libraries.torch.agreement import fingerprint

INF = math.inf
RECIPES = [
    Call("normal", (), {"seed": 2**63 - 1}),
    Call("uniform", (-0.5, 0.5)),
    Call("uniform", (-INF, INF)),
    Call("integers", (0, 5)),
    Call("integers", (-1e30, 1e30)),
    Call("integers", (300, 2)),
    Call("distinct", (0, 3)),
    Call("distinct", (-INF, INF)),
    Call("coordinates", (0, 3)),
    Call("sorted"),
    Call("probabilities"),
    Call("positive_definite"),
    Call("special"),
    Call("full", (1e300,)),
    Call("full", (-INF,)),
    Call("full", (math.nan,)),
    Call("full", (complex(2, -1),)),
]
PLACEMENTS = [
    ((), None, 0),
    ((), (), 2),
    ((0,), None, 0),
    ((0, 0), None, 0),
    ((2, 0, 3), (1, 0, 2), 1),
    ((1, 3, 3), None, 0),
    ((3, 3), (1, 7), 3),
    ((3, 2), (0, 1), 0),
    ((3, 3), (1, 1), 0),
]


def source(dtype, shape, recipe, **options):
    return Source("input", TensorType(dtype, shape), recipe, **options)


@pytest.mark.parametrize("dtype", dtypes.NAMES)
def test_every_recipe_works_for_every_shape_and_strides(backend, dtype):
    for recipe, (shape, strides, offset) in itertools.product(RECIPES, PLACEMENTS):
        wanted = source(dtype, shape, recipe, strides=strides, offset=offset, grad=True)
        tensor = backend.tensor(wanted)
        assert backend.describe(tensor) == wanted.type, wanted
        assert tensor.stride() == (strides or recipes.row_major(shape)), wanted
        assert tensor.storage_offset() == offset
        assert tensor.requires_grad == dtypes.differentiable(dtype)


@pytest.mark.parametrize("dtype", dtypes.NAMES)
def test_limits_are_the_librarys(dtype):
    kind = getattr(torch, dtype)
    if dtype != "bool":
        info = torch.finfo(kind) if dtypes.differentiable(dtype) else torch.iinfo(kind)
        assert dtypes.limits(dtype) == (info.min, info.max)


def test_recipes_keep_their_promises(backend):
    def make(name, *args, dtype="float32", shape=(4, 6, 6)):
        return backend.tensor(source(dtype, shape, Call(name, args)))

    assert make("integers", 2, 5, dtype="int64").unique().tolist() == [2, 3, 4]
    assert make("integers", -9, 999, dtype="uint8").max() > 200
    assert make("uniform", 1, 3, dtype="int8").unique().tolist() == [1, 2, 3]
    assert make("uniform", -INF, INF, dtype="float64").isfinite().all()
    assert (make("distinct", 1, 7).sort().values == torch.arange(1, 7)).all()
    wide = make("distinct", 0, 1000, dtype="int64")
    assert wide.sort().values.diff().min() > 0 and wide.min() >= 0 and wide.max() < 1000
    cells = make("coordinates", 0, 3, dtype="int64", shape=(8, 2))
    assert (cells @ torch.tensor([3, 1])).diff().min() > 0 and cells.unique().tolist() == [0, 1, 2]
    ids = make("coordinates", 1, 4, shape=(7,))
    assert ids.diff().min() >= 0 and ids.unique().tolist() == [1, 2, 3]
    assert make("sorted").diff().min() >= 0
    torch.testing.assert_close(make("probabilities").sum(-1), torch.ones(4, 6))
    matrix = make("positive_definite", dtype="complex64")
    assert torch.equal(matrix, matrix.mH) and torch.linalg.eigvalsh(matrix).min() > 0.25
    assert make("special").isnan().any() and make("special").isinf().any()
    assert make("special", dtype="int8").unique().tolist() == [-128, -1, 0, 1, 127]
    assert make("full", 1000, dtype="int8", shape=()).item() == 127
    assert make("literal", 1, 2**64 - 1, dtype="uint64", shape=(2,)).tolist() == [1, 2**64 - 1]


def test_strides_do_not_change_values(backend):
    plain = source("float32", (3, 4), Call("normal"))
    values = backend.tensor(plain)
    assert torch.equal(backend.tensor(plain._replace(strides=(2, 9), offset=5)), values)
    assert torch.equal(backend.tensor(plain._replace(strides=(0, 1))), values[:1].expand(3, 4))


def test_cached_values_are_copied_and_signed_zeros_kept_apart(backend):
    zero = source("float32", (2,), Call("full", (0.0,)))
    backend.tensor(zero).add_(1)
    assert backend.tensor(zero).tolist() == [0, 0]
    assert backend.tensor(zero._replace(recipe=Call("full", (-0.0,)))).signbit().all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64", "int8", "bool"])
def test_the_cache_gives_what_the_recipe_does_whatever_came_before(dtype):
    cache = tensors.TensorCache()
    calls = [
        Call("normal"),
        Call("uniform", (-1.0, 2.0)),
        Call("integers", (0, 9)),
        Call("special"),
    ]
    for recipe in calls:
        for shape in [(3,), (), (5, 7), (2, 0), (33, 1, 31), (4, 4), (3,)]:
            source = Source("input", TensorType(dtype, shape), recipe)
            assert fingerprint(cache.dense(source)) == fingerprint(tensors.values_of(source))
