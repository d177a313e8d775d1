# [tflite] NonMaxSuppressionV3: wrong shape ([2] in place of [1])
import tensorflow as tf


def model(x0, x1, x2, x3):
    return tf.image.non_max_suppression(x2, x3, 2, x0, x1)


x0 = tf.constant(0.35)
x1 = tf.constant(0.7)
x2 = tf.constant([[0.7, -0.98, -1.6, -2.9], [-0.35, 1.2, 0.033, 0.51]])
x3 = tf.constant([0.35, 0.82])
expected = model(x0, x1, x2, x3)
function = tf.function(model).get_concrete_function(x0, x1, x2, x3)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x0=x0, x1=x1, x2=x2, x3=x3)["output_0"]
assert expected.shape == actual.shape, (actual.shape, expected.shape)
