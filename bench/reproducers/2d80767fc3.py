# [xnnpack] L2Loss: wrong values
import numpy as np
import tensorflow as tf


def model(x):
    return tf.nn.l2_loss(x)


x = tf.constant([0.13], tf.float16)
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
interpreter = tf.lite.Interpreter(model_content=converter.convert())
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
actual = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
print("float64:", model(tf.cast(x, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
