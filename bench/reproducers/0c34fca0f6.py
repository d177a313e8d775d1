# [tflite, dynamic] Lgamma: RuntimeError: Given shapes, [2,3] and [0,3], are not broadcastable.Node
# number 1 (SUB) failed to prepare.
import tensorflow as tf


def model(x):
    return tf.math.lgamma(x)


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
model(x)  # This works.
function = tf.function(model).get_concrete_function(tf.TensorSpec([None, 3]))
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x)
