# [tflite] Square + Sum + Sqrt + RealDiv: x / sqrt(sum(square(x), axis=1)) gives wrong values, as if
# Sum had keep_dims=True
import numpy as np
import tensorflow as tf


def model(x):
    a = tf.square(x)
    b = tf.reduce_sum(a, 1)
    c = tf.sqrt(b)
    return x / c


x = tf.constant([[1.0, 2.0], [3.0, 4.0]])
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x)["output_0"]
print("float64:", model(tf.cast(x, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
