# [xla] OnesLike under data_dependent: wrong shape ([3, 4] in place of [3, 2])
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


def model(x):
    def body(x):
        a = tf.raw_ops.OnesLike(x=x)
        return (a,)

    return data_dependent(body, axis=-1)(x)


x = tf.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
expected = model(x)[0]
actual = tf.function(model, jit_compile=True)(x)[0]
assert expected.shape == actual.shape, (actual.shape, expected.shape)
