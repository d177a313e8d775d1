# [tflite] MatrixDiagV2: crash (SIGSEGV)
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.MatrixDiagV2(diagonal=y, k=[0, 0], num_rows=2, num_cols=2, padding_value=x)


x = tf.constant(-1.1)
y = tf.constant([1.1, 1.8])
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
