# [xla] Inv: wrong gradient; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    return tf.raw_ops.Inv(x=x)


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
        [complex(0.35, -0.54), complex(0.82, 0.58), complex(0.33, 0.36)],
        [complex(-1.3, 0.29), complex(0.91, 0.028), complex(0.45, 0.55)],
    ]
)
expected = gradient(x)
actual = tf.function(gradient, jit_compile=True)(x)
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
