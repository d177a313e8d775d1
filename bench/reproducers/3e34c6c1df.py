# [xnnpack] Sum: RuntimeError: failed to delegate SUM node #0Node number 1 (TfLiteXNNPackDelegate)
# failed to prepare.
import tensorflow as tf


def model(x):
    return tf.reduce_sum(x, [0, 4, 3, 1, 2])


x = tf.constant([-1.7], shape=[1, 1, 1, 1, 1, 1, 1])
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
interpreter = tf.lite.Interpreter(model_content=converter.convert())
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
