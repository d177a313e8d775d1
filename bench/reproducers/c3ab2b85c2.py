# [tflite] SpaceToBatchND + Conv2D + BatchToSpaceND: ConverterError: 'tfl.conv_2d' op inferred
# type(s) 'tensor<1x1x1x1xf32>' are ...
import tensorflow as tf


def model(x, y):
    a = tf.space_to_batch(x, [1, 1], [[0, 0], [0, 1]])
    b = tf.nn.conv2d(a, y, [1, 1, 1, 1], "VALID")
    return tf.batch_to_space(b, [1, 1], [[0, 0], [0, 0]])


x = tf.constant([0.35], shape=[1, 1, 1, 1])
y = tf.constant([-1.7], shape=[1, 1, 1, 1])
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
