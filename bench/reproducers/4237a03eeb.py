# [xnnpack, dynamic] MatMul: RuntimeError: XNNPack delegate failed to reshape runtimeNode number 1
# (TfLiteXNNPackDelegate) failed to prepare.
import tensorflow as tf


def model(x, y):
    return tf.matmul(x, y)


x = tf.zeros([0, 1])
y = tf.constant([[2.0]])
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(
    tf.TensorSpec([None, 1]), tf.TensorSpec([None, 1])
)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
interpreter = tf.lite.Interpreter(model_content=converter.convert())
interpreter.resize_tensor_input(0, x.shape)
interpreter.allocate_tensors()
interpreter.set_tensor(1, y)
interpreter.invoke()
