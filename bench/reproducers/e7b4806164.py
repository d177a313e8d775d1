# [tflite] AddV2 + MatMul + BiasAdd: ConverterError: 'tfl.fully_connected' op expect 'input'
# num_elements % 2 == 0, got input type ...
import tensorflow as tf


def model(x):
    c0 = tf.constant([1.0])
    c2 = tf.constant([[8.0, 9.0], [10.0, 11.0], [12.0, 13.0]])
    c3 = tf.constant([14.0, 15.0, 16.0])
    a = x + c0
    b = tf.matmul(a, c2, transpose_b=True)
    return tf.nn.bias_add(b, c3)


x = tf.constant([[2.0, 3.0], [4.0, 5.0], [6.0, 7.0]])
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.get_signature_runner()(x=x)
