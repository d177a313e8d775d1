"""Each of TensorFlow's laws and taints clears one changed result, and must report a like one."""

# The cases are a table, one to a line.
# ruff: noqa: E501

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy import inf, nan, s_

from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Judge
from neuri.process import Pool, Server
from neuri.stages.observation import Failure
from neuri.stages.stage import Pipeline, Stage
from tests.libraries.tf.stages.cases import graph

LIBRARY = known_library("tf")
pytestmark = pytest.mark.skipif(not LIBRARY.version(), reason="TensorFlow is not installed")

FLIP = "flip"
SEED = "input s: int32[2] = literal(1, 2)"
TIED = "input x: float32[3] = literal(5, 1, 5); i = ArgMax(input=x, dimension=0)"
SQUARE = "input x: float32[2, 2] = literal(4, 1, 1, 2)"
UNCASTABLE = "input x: float32[2, 2] = literal(1e12, 1, 2, 3); a = Cast(x=x, DstT=int32)"
WITH_NAN = "input x: float32[2, 2] = literal(nan, 1, 2, 3)"
INFINITE = "input x: float32[1] = full(2); const c: float32[] = full(inf); y = Mul(x=x, y=c)"
SPARSE = "input x: float32[2]; input good: int64[2, 2] = literal(0, 0, 0, 1); input i: int64[2, 2] = literal"
SOFTMAXES = "a = SparseSoftmax(sp_indices=i, sp_values=x, sp_shape=[2, 2]); b = SparseSoftmax(sp_indices=good, sp_values=x, sp_shape=[2, 2]); return a, b"


class Clamped(dict):
    """A change by a target that may clamp infinities."""


# The graph, the reason, a lawful change and an unlawful one. A change is an error's message, or for
# some outputs their elements and new values.
# fmt: off
CASES = {
    "tied index": (TIED, "ties", {0: ((), 2)}, {0: ((), 1)}),
    "index out of range": (TIED, "ties", {0: ((), 2)}, {0: ((), 999)}),
    "after a hidden tie": (f"{TIED}; input t: float32[3] = literal(10, 20, 30); y = GatherV2(params=t, indices=i, axis=0)", "ties", {0: ((), 30)}, {0: ((), 20)}),
    "after a shown tie": (f"{TIED}; y = Neg(x=i); return i, y", "ties", {0: ((), 2), 1: ((), -2)}, {0: ((), 2)}),
    "error after a tie": (f"{TIED}; y = GatherV2(params=x, indices=i, axis=0)", "ties", "InvalidArgumentError: indices[0] = 7 is not in [0, 3)", "AssertionError: wrong stride"),
    "stable top k": ("input x: float32[4] = literal(5, 5, 0, 0); v, i = TopKV2(input=x, k=4)", "ties", {1: (s_[2:], [3, 2])}, {1: (s_[:2], [1, 0])}),
    "unsorted top k": ("input x: float32[3] = literal(1, 9, 8); v, i = TopKV2(input=x, k=2, sorted=False); v2 = Identity(input=v); return v2", "ties", {0: FLIP}, {0: (0, 1)}),
    "eigenvectors": (f"{SQUARE}; e, v = SelfAdjointEigV2(input=x)", "sign", {1: (s_[:, 0], None)}, {1: ((0, 0), None)}),
    "singular vectors": (f"{SQUARE}; s, u, v = Svd(input=x)", "sign", {1: (s_[:, 0], None), 2: (s_[:, 0], None)}, {1: (s_[:, 0], None)}),
    "qr": (f"{SQUARE}; q, r = Qr(input=x)", "sign", {0: (s_[:, 0], None), 1: (0, None)}, {1: (0, None)}),
    "eigenvalues": (f"{SQUARE}; e, v = Eig(input=x, Tout=complex64, compute_v=False); return e", "sign", {0: FLIP}, {0: (0, None)}),
    "duplicate writes": ("input x: float32[2] = full(0); input i: int32[2, 1] = full(0); input u: float32[2] = literal(3, 4); y = TensorScatterUpdate(tensor=x, indices=i, updates=u)", "duplicate", {0: (0, 3)}, {0: (0, 7)}),
    "stitch": ("input i: int32[2] = full(0); input u: float32[2] = literal(3, 4); y = ParallelDynamicStitch(indices=[i], data=[u])", "duplicate", {0: (0, 3)}, {0: (0, 7)}),
    "uniform": (f"{SEED}; y = StatelessRandomUniform(shape=[3], seed=s)", "random", {0: (0, 0.25)}, {0: (0, 1.5)}),
    "normal": (f"{SEED}; y = StatelessRandomNormal(shape=[3], seed=s)", "random", {0: (0, 3)}, {0: (0, nan)}),
    "whole numbers": (f"{SEED}; y = StatelessRandomUniformInt(shape=[9], seed=s, minval=0, maxval=4)", "random", {0: (s_[:], 3)}, {0: (0, 4)}),
    "beside a random part": (f"{SEED}; input x: float32[2] = normal(); r = StatelessRandomUniform(shape=[2], seed=s); a = Exp(x=r); y = ConcatV2(values=[a, x], axis=0)", "random", {0: (0, 2.5)}, {0: (2, 2.5)}),
    "kink": ("input g: float32[1] = full(2); input x: float32[1] = full(0); y = Relu6Grad(gradients=g, features=x)", "domain", {0: (0, 2)}, {0: (0, 1)}),
    "kink of integers": ("input g: int32[1] = full(2); input x: int32[1] = full(0); y = Relu6Grad(gradients=g, features=x)", "domain", {0: (0, 2)}, {0: (0, 1)}),
    "curved side of a kink": ("input g: float64[2] = full(1); input x: float64[2] = literal(-0.0, 1); y = SeluGrad(gradients=g, outputs=x)", "domain", {0: (0, 1.7580993408473768)}, {0: (1, 1.7580993408473768)}),
    "singular matrix": ("input x: float32[2, 2, 2] = literal(0, 0, 1.7, 0.4, 1e-9, 0, 0, 1); s, d = LogMatrixDeterminant(input=x); return s", "rounding", {0: (0, -1)}, {0: (1, -1)}),
    "log of nearly zero": ("input x: float32[2, 2, 2] = literal(1, 1, 1, 1.0000001, 1e-9, 0, 0, 1); s, d = LogMatrixDeterminant(input=x); return d", "not finite", {0: (0, -inf)}, {0: (1, -inf)}),
    "iterative solver": ("input x: float64[2, 2] = literal(100, 0, 0, 0.001); s, u, v = Svd(input=x); y = Identity(input=s); return y", "rounding", {0: (1, 0.00105)}, {0: (1, 0.01)}),
    "cancelled variance": ("input x: float32[1, 1, 2, 2] = literal(9.01, 0.01, 8.99, -0.01); input s: float32[2] = full(1); y, a, b, c, d, e = FusedBatchNormV3(x=x, scale=s, offset=s, mean=s, variance=s); return y", "rounding", {0: ((0, 0, 0, 0), 1.73)}, {0: ((0, 0, 0, 1), 1.73)}),
    "zero divisor": ("input x: float32[2] = literal(1, 0); y = FloorDiv(x=x, y=x)", "domain", "RuntimeError: Division by zero", "RuntimeError: wrong size"),
    "repeated sparse indices": (f"{SPARSE}(0, 0, 0, 0); {SOFTMAXES}", "domain", {0: (0, 9)}, {1: (0, 9)}),
    "sparse indices out of range": (f"{SPARSE}(0, 0, 0, 2); {SOFTMAXES}", "domain", {0: (0, 9)}, {1: (0, 9)}),
    "unordered sparse indices": (f"{SPARSE}(1, 0, 0, 1); a = SparseSoftmax(sp_indices=i, sp_values=x, sp_shape=[2, 2]); j, b = SparseReorder(input_indices=i, input_values=x, input_shape=[2, 2]); return a, b", "domain", {0: (0, 9)}, {1: (0, 9)}),
    "singular triangle": ("input x: float32[2, 2] = literal(1, 0, 2, 0); input y: float32[2, 2] = literal(1, 0, 2, 1); a = MatrixTriangularSolve(matrix=x, rhs=y); b = MatrixTriangularSolve(matrix=y, rhs=y); return a, b", "domain", {0: ((0, 0), nan)}, {1: ((0, 0), nan)}),
    "crossed bounds": ("input x: float32[1] = full(0); input a: float32[1] = full(3); input b: float32[1] = full(2); y = ClipByValue(t=x, clip_value_min=a, clip_value_max=b)", "domain", {0: (0, 2)}, {0: (0, 0)}),
    "infinite product": (INFINITE, "not finite", Clamped({0: (0, 3e38)}), Clamped({0: (0, 2)})),
    "exact infinity": (INFINITE, "not finite", Clamped({0: (0, nan)}), {0: (0, nan)}),
    "limit": (f"{INFINITE}; s = Sum(input=y, axis=0); z = Atan(x=s)", "not finite", Clamped({0: ((), 0)}), {0: ((), 0)}),
    "overflow": ("input x: float16[2] = literal(300, inf); y = Square(x=x)", "not finite", {0: (0, 65504)}, {0: (1, 65504)}),
    "pole": ("input x: float32[2] = literal(0, inf); y = Log(x=x)", "not finite", {0: (0, -88)}, {0: (1, 88)}),
    "folded infinity": (f"{SQUARE}; const c: float32[] = full(inf); a = Mul(x=x, y=c); m = MatMul(a=x, b=x); b = Mul(x=m, y=c); return a, b", "not finite", {1: (0, nan)}, {0: (0, nan)}),
    "special function": (f"{WITH_NAN}; y = BesselI1(x=x)", "not finite", {0: ((0, 0), 9)}, {0: ((0, 1), 9)}),
    "other image": ("input x: float32[2, 1, 2, 1] = literal(nan, 1, 2, 3); y = ResizeBilinear(images=x, size=[1, 4])", "not finite", {0: ((0, 0, 3), 9)}, {0: ((1, 0, 3), 9)}),
    "running product": (f"{WITH_NAN}; y = Cumprod(x=x, axis=0)", "not finite", {0: ((1, 0), 9)}, {0: ((1, 1), 9)}),
    "only its shape": ("input x: float32[1, 1, 2, 1] = full(nan); input g: float32[1, 1, 2, 1] = full(1); a = Neg(x=x); y = ResizeBilinearGrad(grads=g, original_image=a); return a, y", "not finite", {0: (0, 9)}, {1: (0, 9)}),
    "subnormal": ("input x: float32[1] = full(1e-40); input h: float16[1] = full(1e-5); a = Log(x=x); b = Log(x=h); return a, b", "near overflow", {0: (0, -inf)}, {1: (0, 9)}),
    "tiny term": ("input x: float32[1] = full(1e-40); a = Log(x=x); b = AddV2(x=x, y=1.0); return a, b", "near overflow", {0: (0, -inf)}, {1: (0, 9)}),
    "exact cast": ("input x: int32[1] = full(3); input t: float32[1] = full(3.0001); a = Cast(x=t, DstT=float16); b = Cast(x=x, DstT=float16); c = Ceil(x=a); d = Ceil(x=b); return c, d", "precision|rounding", {0: (0, 4)}, {1: (0, 4)}),
    "foreign maxima, twice": ("input x: float32[1, 1, 2, 1] = normal(); input g: float32[1, 1, 1, 1] = full(2); y = MaxPoolGradGrad(orig_input=x, orig_output=g, grad=x, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding=\"VALID\")", "domain", {0: (0, 0.01)}, {0: (0, nan)}),
    "bits of a quantised zero": ("input x: float32[1] = full(0); q = FakeQuantWithMinMaxArgs(inputs=x, narrow_range=True); a = Bitcast(input=q, type=uint8); s = Sin(x=x); b = Bitcast(input=s, type=uint8); return a, b", "rounding", {0: (0, [0, 0, 192, 178])}, {1: (0, [0, 0, 192, 178])}),
    "sign of a quantised zero": ("input x: float32[2] = full(0); input a: float32[2] = literal(-1, 0); input b: float32[2] = full(2); q = FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=a, max=b); y = Sign(x=q)", "rounding", {0: (0, -1)}, {0: (1, -1)}),
    "quantised level": ("input x: float32[1] = full(0); q = FakeQuantWithMinMaxArgs(inputs=x); y = Mul(x=q, y=1e6)", "rounding", {0: (0, 0.02)}, {0: (0, 47059)}),
    "unsigned shift": ("input x: uint8[2] = full(200); input n: uint8[2] = literal(8, 1); y = LeftShift(x=x, y=n)", "shift", {0: (0, 9)}, {0: (1, 9)}),
    "tied one-hot": (f"{TIED}; y = OneHot(indices=i, depth=3, on_value=1.0, off_value=0.0)", "ties", {0: FLIP}, "InvalidArgumentError: index out of bounds"),
    "copied infinity": ("input x: float32[2] = literal(-inf, 0); a = Log(x=x); y = Pack(values=[a, x])", "not finite", {0: ((0, 0), inf)}, {0: ((1, 0), nan)}),
    "reduction": (f"{UNCASTABLE}; y = Max(input=a, axis=1)", "cast", {0: (0, 7)}, {0: (1, 7)}),
    "softmax": (f"{WITH_NAN}; y = Softmax(logits=x)", "not finite", {0: ((0, 1), 1)}, {0: ((1, 1), 1)}),
    "product": (f"{WITH_NAN}; input w: float32[2, 2] = normal(); y = MatMul(a=x, b=w)", "not finite", {0: ((0, 1), 9)}, {0: ((1, 1), 9)}),
    "beside a tainted index": (f"{UNCASTABLE}; i = Sign(x=a); y = OneHot(indices=i, depth=2, on_value=1.0, off_value=0.0); z = Neg(x=x); return y, z", "cast", {0: ((0, 0, 0), 1)}, {1: ((1, 1), 9)}),
    "pooled tie": ("input x: float32[1, 1, 4, 1] grad = literal(5, 5, 1, 2); y = MaxPool(input=x, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding=\"VALID\"); return y; run backward()", "ties", {-1: ((0, 0, 0), 0)}, {-1: ((0, 0, 2), 9)}),
    "spectrum": ("input x: float32[2, 4] = normal(); input z: complex64[2, 3] = normal(); f = RFFT2D(input=x, fft_length=[2, 4]); a = IRFFT2D(input=z, fft_length=[2, 4]); b = IRFFT2D(input=f, fft_length=[2, 4]); return a, b", "domain", {0: (0, 2)}, {1: (0, 9)}),
    "foreign maxima": ("input x: float32[1, 1, 2, 1] = normal(); input g: float32[1, 1, 1, 1] = full(2); y = MaxPoolGrad(orig_input=x, orig_output=g, grad=g, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding=\"VALID\")", "domain", {0: (0, 0)}, {0: (0, nan)}),
    "branch": ("input x: float32[2] = literal(nan, 1); input w: float32[1] = full(1); y = Neg(x=w); under cond(taken=True)", "not finite", {0: (0, 0)}, "AssertionError: wrong stride"),
    "no branch": ("input x: float32[] = full(nan); input w: float32[] = full(1); a = Less(x=x, y=w); y = Neg(x=w); return a, y", "not finite", {0: ((), True)}, {1: ((), 0)}),
}
# fmt: on


class Changing(Stage):
    """Eager mode, but for the change. Output -1 is the gradient, and the value None negates."""

    name = "changing"

    def __init__(self, change):
        self.change = change

    def run(self, executor, job):
        if isinstance(self.change, str):
            return Failure(self.change)
        run = executor.eager(job.case)
        run.clamps = isinstance(self.change, Clamped)
        for place, value in run.values.items():
            if edit := self.change.get(-1 if place.role == "gradient" else place.number):
                data = value.data.copy()
                elements, new = (s_[:], np.flip(value.data)) if edit == FLIP else edit
                data[elements] = -data[elements] if new is None else new
                run.values[place] = replace(value, data=data)
        return run


def judged(judge, _, job):
    text, change = job
    return judge.judge("tf.xla", [graph(text)], pipeline=Pipeline(Changing(change), "default"))[0]


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    with Server(Judge, LIBRARY, tmp_path_factory.mktemp("c")) as server, Pool(server, 1) as pool:
        yield lambda *job: next(iter(pool.map(judged, [job], 60)))[1]


@pytest.mark.parametrize("name", CASES)
def test_a_lawful_result_is_cleared_and_an_unlawful_one_reported(verdict, name):
    text, reason, lawful, unlawful = CASES[name]
    cleared, reported = verdict(text, lawful), verdict(text, unlawful)
    assert re.search(reason, cleared.dismissed or ""), cleared
    assert reported.fault, reported


def test_a_division_by_zero_is_reported_if_no_divisor_is_zero(verdict):
    text = "input x: float32[2] = literal(1, 2); y = FloorDiv(x=x, y=x)"
    assert verdict(text, "RuntimeError: Division by zero").fault


def test_a_wrong_gradient_through_eigenvectors_is_reported(verdict):
    text = "input x: float64[2, 2] grad = literal(4, 1, 1, 2); e, v = SelfAdjointEigV2(input=x)"
    assert verdict(f"{text}; return e, v; run backward()", {-1: ((0, 0), None)}).fault


def test_a_graph_that_returns_a_missing_output_is_invalid(verdict):
    found = verdict(f"{SQUARE}; a, b = IdentityN(input=[x]); return a, b", {})
    assert found.outcome is Outcome.INVALID and "needs more" in found.message, found
