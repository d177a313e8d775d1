"""Faults to plant in TensorFlow, and what the tests run in a worker."""

from contextlib import contextmanager, nullcontext
from unittest import mock

from neuri.libraries.registry import known_library
from neuri.stages.stage import Claim
from tests.libraries.tf.stages.cases import run_script

LIBRARY = known_library("tf")
EAGER = LIBRARY.targets["tf.eager"]


def gradient(op, function):
    from tensorflow.python.framework import ops

    return mock.patch.dict(ops._gradient_registry._registry, {op: {"type": function}})


@contextmanager
def kernel(op, spoil):
    """A short script calls the op by its public name."""
    import tensorflow as tf

    owner, name = {"Sin": (tf, "sin"), "Softmax": (tf.nn, "softmax")}[op]
    raw, public = getattr(tf.raw_ops, op), getattr(owner, name)
    with (
        mock.patch.object(tf.raw_ops, op, lambda **given: spoil(raw(**given))),
        mock.patch.object(owner, name, lambda x: spoil(public(x))),
    ):
        yield


def doubled_gradient():
    import tensorflow as tf

    return gradient("Sin", lambda op, dy: 2 * dy * tf.math.conj(tf.cos(op.inputs[0])))


def missing_conjugate():
    import tensorflow as tf

    return gradient("Sin", lambda op, dy: dy * tf.cos(op.inputs[0]))


def nan_at_zero():
    return gradient("Square", lambda op, dy: dy * 2 * op.inputs[0] ** 2 / op.inputs[0])


def wrong_second_gradient():
    return gradient("TanhGrad", lambda op, g: (g * op.inputs[1], g * (1 - op.inputs[0] ** 2)))


@contextmanager
def lost_tangent():
    from tensorflow.python.eager import forwardprop

    forwardprop._jvp_function_cache.clear()
    with mock.patch.dict(forwardprop._SPECIAL_CASES, Sinh=lambda _, x, y, tangents: tangents):
        yield
    forwardprop._jvp_function_cache.clear()


def unshifted_axis():
    import tensorflow as tf
    from tensorflow.python.ops.parallel_for import pfor

    def convert(given):
        return pfor.wrap(tf.cumsum(given.stacked_input(0), given.unstacked_input(1)), True)

    return mock.patch.dict(pfor._pfor_converter_registry, Cumsum=convert)


def lost_tail():
    import tensorflow as tf

    return kernel("Sin", lambda y: tf.concat([y[:-1], 0 * y[-1:]], 0) if y.shape[0] > 999 else y)


def wrong_shape_function():
    import tensorflow as tf

    return kernel("Sin", lambda y: y if tf.executing_eagerly() else y[1:])


def wrong_kernel():
    import tensorflow as tf

    return kernel("Softmax", lambda y: y * y if tf.executing_eagerly() else y)


def judged(judge, _, job):
    """The verdict, and what the script of a graph's fault raises with the plant and without."""
    variant, case, plant = job
    pipeline = EAGER.pipeline(variant)
    with plant() if plant else nullcontext():
        assert variant in judge.variants(EAGER.name, case)
        [verdict] = judge.judge(EAGER.name, [case], pipeline=pipeline)
        if not (verdict.fault and hasattr(case, "program")):
            return verdict, None
        claim = Claim("planted", pipeline, verdict.kind, verdict.place)
        scripts = [LIBRARY.reproducer(case, claim._replace(short=each)) for each in (False, True)]
        [raised] = {run_script(None, None, each) for each in scripts}
    [without] = {run_script(None, None, each) for each in scripts}
    return verdict, (raised, without)


def variants(judge, _, case):
    return judge.variants(EAGER.name, case)
