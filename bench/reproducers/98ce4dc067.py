# [tflite] Conv2DBackpropInput + Sub: RuntimeError: tensorflow/lite/kernels/transpose_conv.cc:391
# NumElements(bias) != ...
import numpy as np
import tensorflow as tf


def model(x, y):
    const = tf.constant(1.0)
    a = tf.nn.conv2d_transpose(y, x, [1, 3, 4, 2], [1, 4, 5, 1], "SAME")
    return a - const


x = tf.constant(np.random.default_rng(5).standard_normal([3, 4, 2, 6]), tf.float32)
y = tf.constant([2.0, 3.0, 4.0, 5.0, 6.0, 7.0], shape=[1, 1, 1, 6])
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
