# [tflite] QuantizeAndDequantizeV2: quantize_and_dequantize(x, 1, 2) gives wrong values
import numpy as np
import tensorflow as tf


def model(x):
    c0 = tf.constant(1.0)
    c1 = tf.constant(2.0)
    return tf.raw_ops.QuantizeAndDequantizeV2(input=x, input_min=c0, input_max=c1)


x = tf.constant([[3.0, 4.0, 5.0], [6.0, 7.0, 8.0]])
expected = model(x)
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x)["output_0"]
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
