# [grappler] comparison + if: wrong shape ([0] in place of [2, 3])
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf


class Model(tf.Module):
    def forward(self, t0, x0):
        if x0 <= -2:
            t0 = t0 + 1 + t0
        return t0


x0 = tf.constant([[2.0, -2.0, -2.0], [-3.0, 5.0, 2.0]])
x1 = tf.constant(-3.0)
expected = Model().forward(x0, x1)
actual = tf.function(Model().forward)(x0, x1)
tf.nest.map_structure(
    lambda *pair: np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-5), actual, expected
)
