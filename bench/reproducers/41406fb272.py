# [tflite] RFFT: wrong values
import numpy as np
import tensorflow as tf


def model(x):
    return tf.raw_ops.RFFT(input=x, fft_length=[1])


x = tf.constant([1.1])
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
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
