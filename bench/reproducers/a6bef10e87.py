# [xla] BroadcastTo under data_dependent: InvalidArgumentError: Invalid shape broadcast from
# f32[<=4] to [0,0,0,2] [BroadcastTo]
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
        a = tf.broadcast_to(x, [0, 0, 0, 2])
        return (a,)

    return data_dependent(body, axis=-1)(x)


x = tf.constant([0.7, -0.98])
model(x)  # This works.
tf.function(model, jit_compile=True)(x)[0]
