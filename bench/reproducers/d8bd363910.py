# [tflite] Sqrt + TruncateDiv: truncate_div(x, sqrt(y)) gives wrong values
import numpy as np
import tensorflow as tf


def model(x, y):
    a = tf.sqrt(y)
    return tf.truncatediv(x, a)


x = tf.constant([1.0, 2.0, 3.0])
y = tf.constant([4.0, 5.0, 6.0])
expected = model(x, y)
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x, y=y)["output_0"]
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
