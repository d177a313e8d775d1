# [xla] SelfAdjointEigV2: InvalidArgumentError: Binary op add with different element types: f64[1,1]
# and c128[]. [add]
import tensorflow as tf


def model(x):
    _, a = tf.linalg.eigh(x)
    return a


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch([x])
        outputs = model(x)
    return tape.gradient(outputs, [x])


x = tf.constant([[complex(0.034, 1.4)]])
gradient(x)  # This works.
tf.function(gradient, jit_compile=True)(x)
