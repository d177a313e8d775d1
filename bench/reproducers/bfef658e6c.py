# [tflite] MatrixDiagV2: crash (SIGSEGV)
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.MatrixDiagV2(diagonal=x, k=[-3, 2], num_rows=2, num_cols=2, padding_value=y)


x = tf.constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0], shape=[6, 2])
y = tf.constant(13.0)
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
