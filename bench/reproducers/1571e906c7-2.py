# [tflite] BroadcastTo + Sum: wrong values
import numpy as np
import tensorflow as tf


def model(x):
    a = tf.broadcast_to(x, [1, 1, 2, 2, 2])
    return tf.reduce_sum(a, [2, 0, 1])


x = tf.constant([-1.7, -1.3, -1.4, -0.35, -2.3, -0.19, -0.96, 0.89], shape=[2, 2, 2])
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
print("float64:", model(tf.cast(x, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
