# [tflite] NonMaxSuppressionV3: wrong shape
import numpy as np
import tensorflow as tf


def model(x0, x1, x2, x3):
    return tf.image.non_max_suppression(x0, x1, 1, x2, x3)


x0 = tf.constant([[0.35, 0.82, 0.33, -1.3]])
x1 = tf.constant([0.7])
x2 = tf.constant(0.35)
x3 = tf.constant(2.0)
expected = model(x0, x1, x2, x3)
function = tf.function(model).get_concrete_function(x0, x1, x2, x3)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
for number, value in enumerate([x0, x1, x2, x3]):
    interpreter.set_tensor(number, value)
interpreter.invoke()
actual = np.empty(interpreter.get_output_details()[0]["shape"])
assert expected.shape == actual.shape, (actual.shape, expected.shape)
