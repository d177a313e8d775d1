# [xnnpack] Sum + RealDiv: sum(x) / 2 gives wrong values (zeros); needs float16
import numpy as np
import tensorflow as tf


def model(x):
    const = tf.constant(2.0, tf.float16)
    a = tf.reduce_sum(x, [0, 1])
    return a / const


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], tf.float16)
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
interpreter = tf.lite.Interpreter(model_content=converter.convert())
actual = interpreter.get_signature_runner()(x=x)["output_0"]
np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
