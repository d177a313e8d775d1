# [tflite, dynamic] DivNoNan: RuntimeError: tensorflow/lite/kernels/broadcast_to.cc Output shape
# must be broadcastable from input ...
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.math.divide_no_nan(x, y)


x = tf.constant(np.random.default_rng(14).standard_normal([2, 3, 4, 5, 6]), tf.float32)
y = tf.constant(np.random.default_rng(6).standard_normal([2, 3, 4, 5, 6]), tf.float32)
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(
    tf.TensorSpec([None, 3, 4, 5, 6]), tf.TensorSpec([None, 3, 4, 5, 6])
)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
