# [tflite] ZerosLike + Real: crash (SIGSEGV)
import tensorflow as tf


def model(x):
    a = tf.raw_ops.ZerosLike(x=x)
    return tf.math.real(a)


x = tf.constant([complex(-1.4, -0.94)], tf.complex64)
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
