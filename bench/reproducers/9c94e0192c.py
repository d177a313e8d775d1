# [tflite] Cast under while_loop: wrong values
import numpy as np
import tensorflow as tf


def body(x):
    return tf.raw_ops.Cast(x=x, DstT=tf.float32)


def model(x):
    trip = lambda i, x, _: (i + 2, x * 0.5, body(x))
    goes_on = lambda i, x, _: i < 3
    return tf.while_loop(goes_on, trip, (tf.constant(0), x, body(x)))[-1]


x = tf.constant(-1.1)
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x)["output_0"]
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
