# [tflite] Equal: crash (SIGABRT); needs uint8
import tensorflow as tf


def model(x, y):
    return tf.equal(y, x)


x = tf.constant([[1, 1, 7], [4, 5, 5]], tf.uint8)
y = tf.constant([[6, 8, 7], [4, 8, 8]], tf.uint8)
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
