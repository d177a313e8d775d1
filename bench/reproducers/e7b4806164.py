# [tflite] AddV2 + MatMul + BiasAdd: ConverterError: 'tfl.fully_connected' op expect 'input'
# num_elements % 2 == 0, got input type ...
import os
import numpy as np

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
import tensorflow as tf


def normal(shape, dtype, seed):
    random = np.random.default_rng(seed)
    if "float" in dtype or "complex" in dtype:
        values = random.standard_normal(shape)
        values = values + 1j * random.standard_normal(shape) if "complex" in dtype else values
        return np.asarray(values).astype(dtype)
    low, high = (0, 2) if dtype == "bool" else (0 if "uint" in dtype else -8, 9)
    return random.integers(low, high, shape).astype(dtype)


def to_tflite(model, inputs):
    concrete = tf.function(model).get_concrete_function(*inputs)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert()


def load_tflite(content, xnnpack):
    kinds = tf.lite.experimental.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def run_tflite(interpreter, inputs):
    slots = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for slot, x in slots:
        if list(slot["shape"]) != list(x.shape):
            interpreter.resize_tensor_input(slot["index"], x.shape)
    interpreter.allocate_tensors()
    for slot, x in slots:
        if 0 not in x.shape:
            interpreter.set_tensor(slot["index"], np.asarray(x.numpy()))
    interpreter.invoke()
    return [
        np.zeros(slot["shape"], slot["dtype"])
        if 0 in slot["shape"]
        else interpreter.get_tensor(slot["index"])
        for slot in interpreter.get_output_details()
    ]


def model(x3):
    c0 = tf.constant(normal((1,), "float32", seed=11))
    c1 = tf.constant(normal((1,), "float32", seed=7))
    c2 = tf.constant(normal((2, 1), "float32", seed=0))
    t4 = tf.raw_ops.AddV2(x=x3, y=c0)
    t5 = tf.raw_ops.MatMul(a=t4, b=c2)
    t6 = tf.raw_ops.BiasAdd(value=t5, bias=c1)
    return t6


def example_inputs():
    x3 = tf.constant(normal((1, 2), "float32", seed=2))
    return (x3,)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    inputs = example_inputs()
    expected = model(*inputs)
    interpreter = load_tflite(to_tflite(model, inputs), xnnpack=False)
    actual = run_tflite(interpreter, inputs)
