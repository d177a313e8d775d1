# [eager] LSTMBlockCell: failed CHECK at tensor_shape.cc:362: d < dims() (1 vs. 0)
import tensorflow as tf

x0 = tf.constant(-1.4)
x1 = tf.constant(0.35)
x2 = tf.constant(0.034)
x3 = tf.constant(0.0012)
x4 = tf.constant(1.1)
x5 = tf.constant(0.13)
x6 = tf.constant(1.8)
x7 = tf.constant(-0.8)
_, _, _, _, _, _, a = tf.raw_ops.LSTMBlockCell(
    x=x0, cs_prev=x1, h_prev=x2, w=x3, wci=x4, wcf=x5, wco=x6, b=x7
)
