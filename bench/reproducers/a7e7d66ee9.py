# [eager, precision] BiasAdd: bias_add(y, x, data_format='NCHW') gives a wrong gradient; needs
# bfloat16
import os
import numpy as np

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
import tensorflow as tf


def normal(shape, dtype, seed):
    random = np.random.default_rng(seed)
    if "float" in dtype or "complex" in dtype:
        values = random.standard_normal(shape)
        values = values + 1j * random.standard_normal(shape) if "complex" in dtype else values
        return np.asarray(values).astype(dtype)
    low, high = (0, 2) if dtype == "bool" else (0 if "uint" in dtype else -8, 9)
    return random.integers(low, high, shape).astype(dtype)


def cotangent(shape, dtype):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    values = (np.arange(np.prod(shape, dtype=int)) * 3 % 7 + 1) / 4
    return (values * (1 - 0.5j) if "complex" in dtype else values).reshape(shape).astype(dtype)


def cotangent_for(result):
    if result.shape.is_fully_defined():
        return tf.constant(cotangent(result.shape, result.dtype.name))
    period = tf.constant(cotangent((7,), result.dtype.name))
    return tf.reshape(tf.gather(period, tf.range(tf.size(result)) % 7), tf.shape(result))


def backward(model, inputs, watched):
    """The results, and the gradient of each watched input: None if no result depends on it."""
    sources = [inputs[place] for place in watched]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tf.nest.flatten(model(*inputs))
    outputs = [each for each in results if each.dtype.is_floating or each.dtype.is_complex]
    if not outputs:
        return results, [None] * len(sources)
    seeds = [cotangent_for(each) for each in outputs]
    found = tape.gradient(outputs, sources, seeds)
    return results, [each if each is None else tf.convert_to_tensor(each) for each in found]


def in_high_precision(model, inputs):
    for real, imaginary in (tf.float64, tf.complex128), (tf.float32, tf.complex64):
        wide = [tf.cast(x, real) if x.dtype.is_floating else x for x in inputs]
        try:
            return model(*(tf.cast(x, imaginary) if x.dtype.is_complex else x for x in wide))
        except (tf.errors.OpError, TypeError):
            continue  # An op has no kernel for it.
    return model(*inputs)


def model(x0, x1):
    t2 = tf.raw_ops.BiasAdd(value=x1, bias=x0, data_format="NCHW")
    return t2


def example_inputs():
    x0 = tf.constant(np.array([1.0, 2.0, 3.0, 4.0], "bfloat16"))
    x1 = tf.constant(normal((443, 4, 2, 3), "bfloat16", seed=8))
    return x0, x1


def with_gradients(*inputs):
    results, gradients = backward(model, inputs, watched=[0])
    pairs = zip([0], gradients)
    return results + [tf.zeros_like(inputs[i]) if g is None else g for i, g in pairs]


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = with_gradients(*inputs)
    actual = in_high_precision(with_gradients, inputs)

    expected = tf.constant(tf.nest.flatten(expected)[1]).numpy()
    actual = tf.constant(tf.nest.flatten(actual)[1]).numpy()
    print("eager:", expected)
    print("higher precision:", actual)
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=1e-2, atol=1e-2)
