# [tflite] Atan2: ConverterError: 'tfl.atan2' op requires the same type for all operands and
# results; needs a 0-d tensor
import tensorflow as tf


def model(x, y):
    return tf.atan2(x, y)


x = tf.constant([1.0, 2.0])
y = tf.constant(3.0)
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
