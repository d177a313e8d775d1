# [tflite] BroadcastTo + Sum: RuntimeError: tensorflow/lite/kernels/broadcast_to.cc Output shape
# must be broadcastable from input ...
import tensorflow as tf


def model(x):
    a = tf.broadcast_to(x, [3, 4, 2, 3])
    return tf.reduce_sum(a, [2])


x = tf.constant(
    [
        1.8,
        -3.1,
        0.96,
        0.07,
        1.3,
        0.39,
        1.8,
        0.032,
        -0.52,
        0.58,
        0.43,
        -0.36,
        -0.25,
        0.72,
        0.7,
        -0.49,
        -0.37,
        -1.8,
        1.7,
        -0.22,
        1.3,
        0.42,
        1.9,
        1.5,
    ],
    shape=[4, 2, 3],
)
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x)
