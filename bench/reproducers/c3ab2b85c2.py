# [tflite] SpaceToBatchND + Conv2D + BatchToSpaceND: ConverterError: 'tfl.conv_2d' op inferred
# type(s) 'tensor<1x1x1x1xf32>' are ...
import tensorflow as tf


def model(x, y):
    a = tf.space_to_batch(x, [2, 2], [[3, 2], [2, 3]])
    b = tf.nn.conv2d(a, y, [1, 1, 1, 1], "VALID")
    return tf.batch_to_space(b, [2, 2], [[0, 0], [0, 0]])


x = tf.constant([1.0], shape=[1, 1, 1, 1])
y = tf.constant([2.0], shape=[1, 1, 1, 1])
model(x, y)  # This works.
function = tf.function(model).get_concrete_function(x, y)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x, y=y)
