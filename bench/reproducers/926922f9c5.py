# [tflite] Mean: mean(x, axis=0) gives wrong values (zeros); needs uint8
import numpy as np
import tensorflow as tf


def model(x):
    return tf.reduce_mean(x, 0)


x = tf.constant([4, 4], tf.uint8)
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x)["output_0"]
np.testing.assert_array_equal(actual, expected)
