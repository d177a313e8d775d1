# [tflite, dynamic] ConcatV2: ConverterError: type of return operand 0 ('tensor<?x1x1xf32>') doesn't
# match function result type ...
import tensorflow as tf


def model(x):
    const = tf.zeros([1, 1, 0])
    return tf.concat([x, const], -1)


x = tf.constant([-1.4], shape=[1, 1, 1])
model(x)  # This works.
function = tf.function(model).get_concrete_function(tf.TensorSpec([None, 1, 1]))
converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = tf.lite.Interpreter(
    model_content=converter.convert(), experimental_op_resolver_type=builtin
)
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
