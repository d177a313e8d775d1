# [tflite] AddV2 + MatMul + BiasAdd: ConverterError: 'tfl.fully_connected' op expect 'input'
# num_elements % 2 == 0, got input type ...
import tensorflow as tf


def model(x):
    c0 = tf.constant([0.034])
    c1 = tf.constant([0.0012])
    c2 = tf.constant([[0.13], [-0.13]])
    a = x + c0
    b = tf.matmul(a, c2)
    return tf.nn.bias_add(b, c1)


x = tf.constant([[0.19, -0.52]])
model(x)  # This works.
function = tf.function(model).get_concrete_function(x)
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
