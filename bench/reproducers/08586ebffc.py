# [xla] Rsqrt: wrong gradient; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    return tf.math.rsqrt(x)


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x)
    return tape.gradient(
        outputs,
        x,
        tf.constant(
            [
                [complex(0.25, -0.125), complex(1.0, -0.5), complex(1.75, -0.875)],
                [complex(0.75, -0.375), complex(1.5, -0.75), complex(0.5, -0.25)],
            ]
        ),
    )


x = tf.constant(
    [
        [complex(0.7, 0.033), complex(-0.98, 0.51), complex(-1.6, 1.0)],
        [complex(-2.9, -0.88), complex(-0.35, 2.7), complex(1.2, -0.88)],
    ]
)
expected = gradient(x)
actual = tf.function(gradient, jit_compile=True)(x)
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
