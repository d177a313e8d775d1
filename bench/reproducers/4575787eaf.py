# [tflite, dynamic] Tile + RealDiv: wrong shape
import numpy as np
import tensorflow as tf


def model(x):
    a = tf.tile(x, [5, 1])
    return x / a


x = tf.constant([[-0.65]])
expected = model(x)
function = tf.function(model).get_concrete_function(tf.TensorSpec([None, 1]))
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
actual = np.empty(interpreter.get_output_details()[0]["shape"])
assert expected.shape == actual.shape, (actual.shape, expected.shape)
