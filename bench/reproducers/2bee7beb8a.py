# [tflite, dynamic] MatrixDiagV2: wrong shape
import numpy as np
import tensorflow as tf


def model(x, y):
    return tf.raw_ops.MatrixDiagV2(diagonal=x, k=1, num_rows=1, num_cols=-1, padding_value=y)


x = tf.constant([1.8])
y = tf.constant(-0.8)
expected = model(x, y)
function = tf.function(model).get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([]))
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.set_tensor(1, y)
interpreter.invoke()
actual = np.empty(interpreter.get_output_details()[0]["shape"])
assert expected.shape == actual.shape, (actual.shape, expected.shape)
