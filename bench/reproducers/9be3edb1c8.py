# [eager, reverse-mode] TridiagonalSolve: wrong derivative; needs complex128
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.TridiagonalSolve(diagonals=x, rhs=y)


x = tf.constant(
    [
        [complex(0.35, -0.74), complex(0.82, -0.16), complex(0.33, -0.48), complex(-1.3, 0.6)],
        [complex(0.91, 0.04), complex(0.45, -0.29), complex(-0.54, -0.78), complex(0.58, -0.26)],
        [complex(0.36, 0.0081), complex(0.29, -0.28), complex(0.028, 1.3), complex(0.55, 1.0)],
    ]
)
y = tf.constant(
    [
        [complex(1.8, -0.52), complex(-3.1, 0.58)],
        [complex(0.96, 0.43), complex(0.07, -0.36)],
        [complex(1.3, -0.25), complex(0.39, 0.72)],
        [complex(1.8, 0.7), complex(0.032, -0.49)],
    ]
)
gradients, differences = tf.test.compute_gradient(lambda y: model(x, y), [y], delta=1e-06)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.0001, atol=0.0001)
