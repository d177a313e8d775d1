# [xla] Pow: wrong values
import numpy as np
import tensorflow as tf


def model(x, y):
    return x**y


x = tf.constant([[complex(0.9353014587326405, -0.18910186958478786)], [complex(0.0, 0.0)]])
y = tf.constant(complex(1.8, -3.1))
expected = model(x, y)
actual = tf.function(model, jit_compile=True)(x, y)
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
