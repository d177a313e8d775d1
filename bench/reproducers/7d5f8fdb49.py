# [tflite, dynamic] MatMul: crash (SIGSEGV); needs transpose_a=True and transpose_b=True
import tensorflow as tf


def model(x, y, z):
    a = tf.matmul(x, y, transpose_a=True, transpose_b=True)
    return tf.matmul(a, z, transpose_a=True)


x = tf.constant([[1.0, 2.0], [3.0, 4.0]])
y = tf.constant([[5.0, 6.0], [7.0, 8.0]])
z = tf.constant([[9.0, 10.0], [11.0, 12.0]])
model(x, y, z)  # This works.
function = tf.function(model).get_concrete_function(
    tf.TensorSpec([None, 2]), tf.TensorSpec([None, 2]), tf.TensorSpec([None, 2])
)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y, z=z)
