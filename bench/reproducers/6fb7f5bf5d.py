# [tflite] Atan2: ConverterError: 'tfl.atan2' op requires the same type for all operands and results
import tensorflow as tf


def model(x, y):
    return tf.atan2(y, x)


x = tf.constant(-0.8)
y = tf.constant([0.35])
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.set_tensor(1, y)
interpreter.invoke()
