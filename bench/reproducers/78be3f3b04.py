# [tflite] Select: wrong gradient; needs equal extents
import numpy as np
import tensorflow as tf


def model(x, y, z):
    return tf.raw_ops.Select(condition=x, x=y, y=z)


def gradient(x, y, z):
    with tf.GradientTape() as tape:
        tape.watch(z)
        outputs = model(x, y, z)
    return tape.gradient(outputs, z, tf.constant([[0.25, 1.0], [1.75, 0.75]]))


x = tf.constant([False, True])
y = tf.constant([[1.0, 2.0], [3.0, 4.0]])
z = tf.constant([[5.0, 6.0], [7.0, 8.0]])
expected = gradient(x, y, z)
function = tf.function(gradient).get_concrete_function(x, y, z)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x, y=y, z=z)["output_0"]
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
