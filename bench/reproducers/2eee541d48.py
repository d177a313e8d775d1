# [tflite, dynamic] BiasAdd + TanhGrad: wrong values
import numpy as np
import tensorflow as tf


def model(x, y, z):
    a = tf.nn.bias_add(y, x, data_format="NCHW")
    return tf.raw_ops.TanhGrad(y=a, dy=z)


x = tf.constant([1.1])
y = tf.constant([-0.8], shape=[1, 1, 1, 1])
z = tf.constant([-0.0068], shape=[1, 1, 1, 1])
expected = model(x, y, z)
function = tf.function(model).get_concrete_function(
    tf.TensorSpec([None]), tf.TensorSpec([None, 1, 1, 1]), tf.TensorSpec([None, 1, 1, 1])
)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x=x, y=y, z=z)["output_0"]
print("float64:", model(tf.cast(x, tf.float64), tf.cast(y, tf.float64), tf.cast(z, tf.float64)))
np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
