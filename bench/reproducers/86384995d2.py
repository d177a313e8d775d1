# [eager, reverse-mode] ImageProjectiveTransformV3: image_projective_transform(y, z, x,
# interpolation='BILINEAR') gives wrong values
import numpy as np
import tensorflow as tf


def model(x, y, z):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=y, transforms=z, output_shape=[1, 1], fill_value=x, interpolation="BILINEAR"
    )


x = tf.constant(1.0)
y = tf.constant(np.random.default_rng(10).standard_normal([3, 4, 2, 5]), tf.float32)
z = tf.constant(
    [
        [-0.8, -1.3, -0.25, 0.42, 1.1, 0.11, -0.55, -0.78],
        [0.75, 1.6, 0.27, -1.2, -0.96, 1.6, 0.2, -1.7],
        [-0.084, -1.2, -0.63, -0.49, -0.71, 0.55, -0.063, -0.59],
    ]
)
gradients, differences = tf.test.compute_gradient(lambda y: model(x, y, z), [y], delta=0.002)
for actual, expected in zip(gradients, differences):
    np.testing.assert_allclose(actual, expected, rtol=0.01, atol=0.01)
