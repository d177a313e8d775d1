"""Small TensorFlow graphs with a known verdict (model-labelled), and jobs for a worker."""

# The cases are a table, one to a line.
# ruff: noqa: E501

import re
from typing import NamedTuple

from neuri.graph import Graph
from tests.pipelines import through

FAULTY_VERSION = "2.22.0"  # It has every fault below.


def graph(text):
    """From statements between semicolons, in which an op needs no `tf.raw_ops.`."""
    text = re.sub(r"= ([A-Z]\w+\()", r"= tf.raw_ops.\1", text)
    return Graph.parse("\n".join(["neuri-graph 1 tf", *text.split("; ")]))


class Case(NamedTuple):
    name: str
    expected: str  # The kind of a fault, a part of the reason for a dismissal, or `unsupported`.
    text: str
    stage: str = "xla"
    variant: str = "default"

    @property
    def job(self):
        targets = {"grappler": "graph", "function": "graph", "xnnpack": "tflite"}
        target = f"tf.{targets.get(self.stage, self.stage)}"
        return target, through("tf", self.stage, self.variant), graph(self.text)


# fmt: off
FAULTS = [
    Case("loop_counter", "wrong-value", "input x: float32[2] = normal(); y = Neg(x=x); under while_loop(0, 1, 5)"),
    Case("round_int64", "exception", "input x: int64[2, 2] = normal(); y = Round(x=x)"),
    Case("whole_norm", "wrong-value", "input x: float32[3, 4] = normal(); a = Square(x=x); b = Sum(input=a, axis=[0, 1]); c = Sqrt(x=b); y = RealDiv(x=x, y=c)", "tflite"),
    Case("shift_before_dense", "exception", "input x: float32[1, 3] = normal(); weight s: float32[1] = full(2.0); weight w: float32[3, 1] = normal(); weight b: float32[1] = full(1.5); p = AddV2(x=x, y=s); q = MatMul(a=p, b=w); y = AddV2(x=q, y=b)", "tflite"),
    Case("conjugate_of_real", "wrong-value", "input x: float32[2, 3] = normal(); y = ConjugateTranspose(x=x, perm=[1, 0])"),
    Case("stride_beyond_filter", "wrong-value", "input x: float32[1, 1, 1, 3, 1] = normal(); weight w: float32[1, 1, 1, 1, 1] = full(1); y = Conv3D(input=x, filter=w, strides=[1, 1, 1, 3, 1], padding=\"SAME\")"),
    Case("conjugate_of_bool", "exception", "input x: bool[2, 3] = normal(); a = LogicalNot(x=x); b = ConjugateTranspose(x=a, perm=[0, 1]); y = LogicalNot(x=b)", "grappler"),
]
BENIGN = [
    Case("cast", "cast out of range", "input x: float32[2] = literal(1e12, 2.5); y = Cast(x=x, DstT=int32); z = Invert(x=y)"),
    Case("eigenvectors", "sign", "input x: float32[4, 4] = positive_definite(); e, v = SelfAdjointEigV2(input=x); return e, v"),
    Case("unsorted", "ties", "input x: float32[8] = literal(3, 9, 1, 8, 5, 7, 2, 8.5); v, i = TopKV2(input=x, k=4, sorted=False)"),
    Case("random", "randomness", "input s: int32[2] = literal(1, 2); y = StatelessTruncatedNormal(shape=[4], seed=s, dtype=float32)"),
    Case("ill_conditioned", "rounding|precision", "input x: float32[2, 2] = literal(1, 0.333333, 3, 1.000001); y = MatrixInverse(input=x)"),
    Case("scratch", "scratch", "input x: float32[2, 2, 2, 2] = normal(); weight s: float32[2] = uniform(1, 2); a, b, c, d, e, f = FusedBatchNormV3(x=x, scale=s, offset=s, mean=s, variance=s); return a, d, e, f"),
    Case("clamped_infinity", "not finite", "input x: float32[2] = literal(inf, 1); y = AddV2(x=x, y=x)", "tflite"),
    Case("zero_divisor", "domain", "input x: float32[2] = literal(1, 0); y = FloorDiv(x=x, y=x)", "tflite"),
    Case("close_eigenvalues", "sign|negligible|rounding", "input x: float64[33, 33] grad = positive_definite(seed=2000009); e, v = SelfAdjointEigV2(input=x); return e, v; run backward()"),
    Case("mean_of_nothing", "domain", "input x: uint32[0] = normal(); y = Mean(input=x, axis=0)"),
    Case("kink", "domain", "input g: float32[2] = full(1); input x: float32[2] = literal(0, 1); y = SeluGrad(gradients=g, outputs=x)", "tflite"),
    Case("unequal_operands", "merely tolerates", "input y: float32[1, 2]; input g: float32[2, 1]; z = RsqrtGrad(y=y, dy=g)", "xla"),
    Case("factor_overflows", "overflow", "input x: float16[1] = full(11.25); y = BesselI0(x=x)"),
    Case("no_such_class", "outside", "input x: float32[1, 2] = normal(); input t: int32[1] = full(5); y = InTopKV2(predictions=x, targets=t, k=3)"),
    Case("no_colours", "domain", "input d: float32[] = normal(seed=2); input x: float32[2, 3, 3] = normal(seed=1); y = AdjustHue(images=x, delta=d)"),
]
LIMITS = [
    Case("no_xla_kernel", "Dawsn", "input x: float32[2] = normal(); y = Dawsn(x=x)"),
    Case("no_kernel_in_a_cluster", "Dawsn", "input x: float32[2] = normal(); y = Dawsn(x=x)", variant="clustered"),
    Case("no_builtin", "Dawsn", "input x: float32[2] = normal(); y = Dawsn(x=x)", "xnnpack"),
    Case("no_double", "Mul", "input x: float64[2] = normal(); y = Mul(x=x, y=x)", "xnnpack"),
    Case("first_segment_empty", "SEGMENT_SUM", "input i: int32[2] = full(1); input x: float32[2] = normal(); y = SegmentSum(data=x, segment_ids=i)", "tflite"),
    Case("one_spatial_axis", "SPACE_TO_BATCH_ND", "input x: float32[1, 1, 1, 1] = normal(); y = SpaceToBatchND(input=x, block_shape=[1], paddings=[[0, 0]])", "tflite"),
]
# fmt: on

DENSE = (
    "input x: float32[2, 3] grad = normal(); weight w: float32[3, 4] grad = normal(seed=1); "
    "const b: float32[4] = normal(seed=2); p = MatMul(a=x, b=w); q = BiasAdd(value=p, bias=b); "
    "y = Tanh(x=q)"
)


def judge(tools, _, job, quick=True):
    target, pipeline, case = job
    return tools.judge(target, [case], pipeline=pipeline, quick=quick)[0]


def judge_thoroughly(tools, channel, job):
    return judge(tools, channel, job, quick=False)


def further_run(tools, _, job):
    name, case = job
    return getattr(tools.executor, name)(tools.load(case))


def run_script(_, __, text):
    """What it raises. The worker's threads are set up already, which TensorFlow would refuse."""
    import tensorflow as tf

    try:
        exec(re.sub(r".*tf.config.threading.*", "", text), {"__name__": "__main__"})
    except Exception as error:
        return type(error).__name__
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    return None
