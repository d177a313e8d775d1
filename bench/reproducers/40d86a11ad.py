# [tflite] Maximum: ConverterError: 'tfl.relu' op requires the same shape for all operands and
# results
import tensorflow as tf


def model(x):
    const = tf.constant([0.0])
    return tf.maximum(const, x)


x = tf.constant(0.19)
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
