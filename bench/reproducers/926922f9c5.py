# [tflite] Mean: wrong values
import numpy as np
import tensorflow as tf


def model(x):
    return tf.reduce_mean(x, 0)


x = tf.constant([6], tf.uint8)
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
actual = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
np.testing.assert_array_equal(actual, expected)
