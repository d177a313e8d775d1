# [function, dynamic] BandedTriangularSolve: wrong gradient ([1, 1] in place of [1]); needs an
# extent of 1
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.BandedTriangularSolve(matrix=y, rhs=x)


def gradient(x, y):
    with tf.GradientTape() as tape:
        tape.watch(y)
        outputs = model(x, y)
    return tape.gradient(outputs, y, tf.constant([[0.25]]))


tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
x = tf.constant([[1.0]])
y = tf.constant([[2.0]])
expected = gradient(x, y)
actual = tf.function(
    gradient, input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([None, None])]
)(x, y)
assert expected.shape == actual.shape, (actual.shape, expected.shape)
