# [xla] Round: InvalidArgumentError: Operands to RoundToEven must be real-valued floating-point, but
# got S32 [Round]
import tensorflow as tf


def model(x):
    return tf.raw_ops.Round(x=x)


x = tf.constant(6)
model(x)  # This works.
tf.function(model, jit_compile=True)(x)
