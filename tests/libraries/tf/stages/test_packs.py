"""What a pack of graphs costs XLA and TFLite in compiles, when some members are refused."""

from contextlib import nullcontext

import pytest

from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Judge
from neuri.oracle.packs import _ALONE_EVERY
from tests.libraries.tf.stages.cases import graph

LIBRARY = known_library("tf")
FINE = "input x: float32[3] = normal(seed={}); y = Tanh(x=x); z = Neg(x=y)"
SPENCE = "input x: float32[3] = normal(seed={}); y = Tanh(x=x); z = Spence(x=y)"
COSH = "input x: float32[3] = normal(seed={}); y = Cosh(x=x); z = Neg(x=y)"
INT8_ABS = "input x: int8[3] = normal(seed={}); y = Abs(x=x)"
BFLOAT = "input x: bfloat16[3] = normal(seed={}); y = Neg(x=x)"
ROUND = "input x: int64[2, 2] = normal(seed={}); y = Round(x=x)"


class Compiles:
    def __init__(self):
        self.seen = []

    def around(self, positions, graph=None, variant=None):
        self.seen.append(positions)
        return nullcontext()

    def report(self, positions, graph, verdict):
        raise AssertionError(verdict)


def packable(text):
    graphs = (graph(text.format(seed)) for seed in range(100))
    return next(each for each in graphs if (each.digest >> 32) % _ALONE_EVERY)


def judge_packed(_backend, _channel, target, texts, cache):
    compiles, pipeline = Compiles(), LIBRARY.targets[target].pipeline("default")
    graphs, alone = [*map(packable, texts)], lambda at: compiles.around((at,))
    judge = Judge(LIBRARY, cache)
    judge.judge(target, graphs[:1])  # XLA has no kernels before its first compile.
    verdicts = judge.judge(target, graphs, alone, pipeline, packs=compiles)
    return verdicts, compiles.seen


def test_one_conversion_settles_every_member_that_tflite_lacks_an_op_for(in_tf, tmp_path):
    texts = [FINE, SPENCE, FINE, BFLOAT, INT8_ABS, FINE]
    verdicts, compiles = in_tf(judge_packed, "tf.tflite", texts, tmp_path)
    assert sorted(compiles) == [(0, 1, 2, 4, 5), (0, 2, 5), (3,)]
    assert [each.outcome is Outcome.VALID for each in verdicts] == [x is FINE for x in texts]
    assert "Spence" in verdicts[1].message and "Abs" not in verdicts[1].message
    assert "Abs" in verdicts[4].message and verdicts[4].outcome is Outcome.UNSUPPORTED


def test_a_member_without_an_xla_kernel_leaves_before_the_pack_is_traced(in_tf, tmp_path):
    verdicts, compiles = in_tf(judge_packed, "tf.xla", [FINE, SPENCE, COSH], tmp_path)
    assert sorted(compiles) == [(0, 2), (1,)]
    assert [each.outcome for each in verdicts] == ["valid", "unsupported", "valid"]


@pytest.mark.skipif(LIBRARY.version() != "2.22.0", reason="a fault of 2.22.0")
def test_the_member_that_an_error_names_is_judged_alone(in_tf, tmp_path):
    verdicts, compiles = in_tf(judge_packed, "tf.xla", [FINE, COSH, FINE, ROUND], tmp_path)
    assert sorted(compiles) == [(0, 1, 2), (0, 1, 2, 3), (3,)]
    assert [each.fault for each in verdicts] == [False, False, False, True]
