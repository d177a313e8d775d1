# [tf.xla] ConvLSTM1D: InvalidArgumentError: Input 1 to node
# `gradients/convolution/BatchToSpaceND_grad/SpaceToBatchND` with op ...
import os

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import keras
import numpy as np

x = keras.Input(batch_shape=(3, 3, 2, 2), dtype="bfloat16")
a = keras.layers.ConvLSTM1D(
    filters=3,
    kernel_size=(3,),
    strides=(1,),
    padding="same",
    data_format="channels_first",
    dilation_rate=(3,),
    recurrent_initializer="glorot_uniform",
    dtype="bfloat16",
)(x)
model = keras.Model(x, a)
data = np.random.default_rng(0).normal(size=(3, 3, 2, 2)).astype("bfloat16")

# It runs on tensorflow.
labels = np.random.default_rng(1).uniform(-1, 1, (3, 3, 2)).astype("float32")
model.compile(keras.optimizers.SGD(1.0), keras.losses.MeanSquaredError(), jit_compile=True)
model.train_on_batch(data, labels)
