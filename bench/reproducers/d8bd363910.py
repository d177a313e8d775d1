# [tflite] Sqrt + TruncateDiv: wrong values
import numpy as np
import tensorflow as tf


def model(x, y):
    a = tf.sqrt(x)
    return tf.truncatediv(y, a)


x = tf.constant(0.13)
y = tf.constant(0.19)
expected = model(x, y)
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.set_tensor(1, y)
interpreter.invoke()
actual = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
