# [tflite] Square + Sum + Sqrt + RealDiv: wrong values, as if Sum had another argument
import numpy as np
import tensorflow as tf


def model(x):
    a = tf.square(x)
    b = tf.reduce_sum(a, 1)
    c = tf.sqrt(b)
    return x / c


x = tf.constant([[-0.0068, 1.0], [0.74, 0.72]])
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
