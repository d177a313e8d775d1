"""Short scripts use public calls, fail under a wrong stage, and pass under a right one."""

import itertools
import re

from neuri.graph.program import DType, Node, Ref, TensorType
from neuri.libraries.registry import known_library
from neuri.libraries.tf.short import public
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from tests.libraries.tf.stages.cases import graph, run_script
from tests.pipelines import through

LIBRARY = known_library("tf")
ONES, PAIRS = [1, 1, 1, 1], [[0, 0], [0, 0]]
# The arguments that are not tensors, by name. An op's own come first.
VALUES = {
    **dict.fromkeys(("axis", "dimension", "num_lower", "num_upper"), 0),
    **dict.fromkeys(("k", "shift", "max_output_size"), 1),
    **dict.fromkeys(("block_size", "num", "num_split", "num_segments"), 2),
    **dict.fromkeys(("shape", "dims", "size", "multiples", "end"), [2, 2]),  # noqa: RUF024
    **dict.fromkeys(("DstT", "type"), DType("int32")),
    **dict.fromkeys(("iou_threshold", "score_threshold"), 0.5),
    "ksize": ONES,
    "strides": ONES,
    "padding": "SAME",
    "perm": [1, 0],
    "begin": [0, 0],
    "paddings": PAIRS,
    "crops": PAIRS,
    "block_shape": [1, 1],
    "mode": "REFLECT",
    "indices": [[0, 0]],
    "segment_ids": [0, 1],
    "equation": "ij,jk->ik",
    "updates": [1.0],
    "values": [Ref(0), Ref(0)],
    "inputs": [Ref(0), Ref(0)],
    "input_sizes": [2, 2, 2, 2],
}
OWN = {
    "AvgPool3D": {"ksize": [*ONES, 1], "strides": [*ONES, 1]},
    "BiasAdd": {"bias": [1.0, 2.0]},
    "Conv3D": {"strides": [*ONES, 1]},
    "Fill": {"value": 1.5},
    "GatherV2": {"axis": 1},
    "MaxPool3D": {"ksize": [*ONES, 1], "strides": [*ONES, 1]},
    "NonMaxSuppressionV3": {"boxes": [[0.0, 0.0, 1.0, 1.0]]},
    "ReverseV2": {"axis": [0]},
    "StridedSlice": {"strides": [1, 1]},
}
DTYPES = ("float32", "int32", "bool", "complex64")
SHAPES = ((2, 2), (2, 2, 2, 2), (2, 2, 2, 2, 2), (1,))


def entries_that_make_another_op(*_):
    def holds(op, form):
        required = re.findall(r"(?<![\w.=])(\w+)(?![\w.=(])", form)
        given = {name: VALUES.get(name, Ref(0)) for name in required} | OWN.get(op, {})
        node = Node(f"tf.raw_ops.{op}", (), given, ())
        tries = itertools.product(DTYPES, SHAPES, (False, True))
        return any(public.public_call(node, ["x"], [TensorType(*x[:2])], x[2]) for x in tries)

    return [op for op, form in public.table().items() if not holds(op, form)]


def test_each_public_call_makes_its_op(in_tf):
    assert in_tf(entries_that_make_another_op) == []


def script_of(_, __, text, stage, variant, place):
    claim = Claim("title", through("tf", stage, variant), "wrong-value", place, short=True)
    return LIBRARY.reproducer(graph(text), claim)


def test_a_call_stays_raw_where_the_public_one_would_skip_its_op(in_tf):
    text = "input x: int32[2]; y: int32[2] = Round(x=x); z = Sub(x=y, y=x)"
    script = in_tf(script_of, text, "xla", "default", Place(0, Role.OUTPUT, 0))
    assert "a = tf.raw_ops.Round(x=x)\n    return a - x\n" in script


TANH = "input x: float32[2, 3] grad; y: float32[2, 3] = Tanh(x=x)"
OUTPUT, GRADIENT = Place(0, Role.OUTPUT, 0), Place(0, Role.GRADIENT, 0)
CASES = [
    (TANH, "function", "default", OUTPUT),
    (TANH, "grappler", "dynamic", OUTPUT),
    (TANH, "xla", "clustered", OUTPUT),
    (f"{TANH}; run backward()", "xla", "default", GRADIENT),
    (f"{TANH}; under cond(taken=False)", "grappler", "default", OUTPUT),
    (f"{TANH}; under while_loop(0, 3, 2); run backward()", "grappler", "default", GRADIENT),
    (TANH, "tflite", "dynamic", OUTPUT),
    (
        "input x: float32[3]; input v: float32[9, 3]; y: float32[3] = Tanh(x=x); z = Sub(x=y, y=v)",
        "xnnpack",
        "default",
        OUTPUT,
    ),
]


def outcomes(*_):
    """What each script raises, and what it does if traced code computes another function."""
    import tensorflow as tf

    scripts = [script_of(None, None, *each) for each in CASES]
    right, tanh = [run_script(None, None, each) for each in scripts], tf.tanh
    tf.tanh = lambda x: tanh(x) if tf.executing_eagerly() else tf.sin(x)
    return scripts, right, [run_script(None, None, each) for each in scripts]


def test_a_script_fails_only_if_the_stage_is_wrong(in_tf):
    scripts, right, wrong = in_tf(outcomes)
    assert not any("raw_ops" in each or "__main__" in each for each in scripts)
    assert right == [None] * len(CASES)
    assert wrong == ["AssertionError"] * len(CASES)
