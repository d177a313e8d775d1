# [tflite] ZerosLike: ConverterError: 'arith.constant' op integer return type must be signless;
# needs uint8
import tensorflow as tf


def model(x):
    return tf.raw_ops.ZerosLike(x=x)


x = tf.constant([[6, 8, 2], [1, 7, 7]], tf.uint8)
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x)
