# [tflite] ZerosLike: ConverterError: 'arith.constant' op integer return type must be signless
import tensorflow as tf


def model(x):
    return tf.raw_ops.ZerosLike(x=x)


x = tf.constant(6, tf.uint8)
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
