# [tflite] NonMaxSuppressionV5: wrong values (1 in place of 2); needs the value 0
import numpy as np
import tensorflow as tf


def model(x0, x1, x2, x3, x4):
    _, _, a = tf.raw_ops.NonMaxSuppressionV5(
        boxes=x0,
        scores=x1,
        max_output_size=2,
        iou_threshold=x2,
        score_threshold=x4,
        soft_nms_sigma=x3,
    )
    return a


x0 = tf.constant([[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0], [9.0, 10.0, 11.0, 12.0]])
x1 = tf.constant([13.0, 14.0, 15.0])
x2 = tf.constant(0.0)
x3 = tf.constant(16.0)
x4 = tf.constant(0.0)
expected = model(x0, x1, x2, x3, x4)
function = tf.function(model).get_concrete_function(x0, x1, x2, x3, x4)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
actual = interpreter.get_signature_runner()(x0=x0, x1=x1, x2=x2, x3=x3, x4=x4)["output_0"]
np.testing.assert_array_equal(actual, expected)
