# [tflite] Mul under data_dependent: x * 0 gives a wrong shape ([3, 0] in place of [3, 2])
import os
import numpy as np

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
import tensorflow as tf


def computed_zero(inputs):
    """One that a compiler cannot fold."""
    counts = [tf.reduce_sum(tf.cast(tf.cast(x, tf.float32) > 0, tf.int32)) for x in inputs[:1]]
    return tf.minimum(sum(counts), 0)


def data_dependent(function, axis):
    """Changes no value, but a compiler knows only a bound on the first input's extent there."""

    def call(*inputs):
        lengths = [x.shape[axis] if x.shape.rank else 0 for x in inputs]
        if not inputs or lengths[0] < 2:
            return function(*inputs)
        every = tf.where(tf.range(2 * lengths[0]) < lengths[0] + computed_zero(inputs))[:, 0]
        alike = [length == lengths[0] for length in lengths]
        return function(
            *(tf.gather(x, every, axis=axis) if alike[n] else x for n, x in enumerate(inputs))
        )

    return call


def numbered(inputs):
    return [tf.TensorSpec(x.shape, x.dtype, f"input_{n}") for n, x in enumerate(inputs)]


def tflite_converter(concrete):
    owner = tf.Module()  # Without one that holds the variables, it takes a deprecated path.
    owner.held = list(concrete.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)


def to_tflite(model, inputs):
    return tflite_converter(tf.function(model).get_concrete_function(*numbered(inputs))).convert()


def load_tflite(content, xnnpack):
    kinds = tf.lite.experimental.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def tflite_slots(interpreter, side):
    """A model with a signature lists its inputs and outputs in any order, but names them."""
    if not interpreter.get_signature_list():
        return getattr(interpreter, f"get_{side}_details")()
    slots = getattr(interpreter.get_signature_runner(), f"get_{side}_details")()
    return [slots[f"{side}_{n}"] for n in range(len(slots))]


def run_tflite(interpreter, inputs):
    slots = list(zip(tflite_slots(interpreter, "input"), inputs, strict=True))
    for slot, x in slots:
        if list(slot["shape"]) != list(x.shape):
            interpreter.resize_tensor_input(slot["index"], x.shape)
    interpreter.allocate_tensors()
    for slot, x in slots:
        if 0 not in x.shape:
            interpreter.set_tensor(slot["index"], np.asarray(x.numpy()))
    interpreter.invoke()
    return [
        np.zeros(slot["shape"], slot["dtype"])
        if 0 in slot["shape"]
        else interpreter.get_tensor(slot["index"])
        for slot in tflite_slots(interpreter, "output")
    ]


def model(x1):
    def body(x1):
        c0 = tf.constant(np.full((), 0.0, "float32"))
        t2 = tf.raw_ops.Mul(x=x1, y=c0)
        return (t2,)

    return data_dependent(body, axis=-1)(x1)


def example_inputs():
    x1 = tf.constant(np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], "float32"))
    return (x1,)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    interpreter = load_tflite(to_tflite(model, inputs), xnnpack=False)
    actual = run_tflite(interpreter, inputs)

    expected = tf.constant(tf.nest.flatten(expected)[0]).numpy()
    actual = tf.constant(tf.nest.flatten(actual)[0]).numpy()
    assert actual.shape == expected.shape, f"{actual.shape}, not {expected.shape}"
