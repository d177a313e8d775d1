# [tflite] Conv2DBackpropInput + AddV2: RuntimeError: tensorflow/lite/kernels/transpose_conv.cc:391
# NumElements(bias) != ...
import tensorflow as tf


def model(x, y):
    const = tf.constant(0.13)
    a = tf.nn.conv2d_transpose(y, x, [1, 3, 1, 2], [1, 2, 1, 1], "VALID")
    return const + a


x = tf.constant([-1.1, -0.73], shape=[1, 1, 2, 1])
y = tf.constant([-0.65, -0.17], shape=[1, 2, 1, 1])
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
