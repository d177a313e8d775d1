# [xnnpack, dynamic] Tile + Log: RuntimeError: XNNPack delegate failed to reshape runtimeNode number
# 17 (TfLiteXNNPackDelegate) failed to ...
import tensorflow as tf


def model(x):
    a = tf.tile(x, [4, 1])
    return tf.math.log(a)


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch([x])
        outputs = model(x)
    return tape.gradient(outputs, [x])


x = tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
gradient(x)  # This works.
function = tf.function(gradient).get_concrete_function(tf.TensorSpec([None, 3]))
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
interpreter = tf.lite.Interpreter(model_content=converter.convert())
interpreter.get_signature_runner()(x=x)
