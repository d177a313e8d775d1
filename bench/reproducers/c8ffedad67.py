# [xla] SelfAdjointEigV2: wrong values; needs complex128
import numpy as np
import tensorflow as tf


def model(x):
    a, _ = tf.linalg.eigh(x)
    return a


x = tf.constant(
    [
        [complex(1.1621322608962608, 0.0), complex(0.14807242527031136, 0.07392757542199144)],
        [complex(0.14807242527031136, -0.07392757542199144), complex(0.8939761606295451, 0.0)],
    ]
)
expected = model(x)
actual = tf.function(model, jit_compile=True)(x)
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
