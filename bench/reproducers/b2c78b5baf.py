# [tflite, dynamic] Unpack: RuntimeError: tensorflow/lite/kernels/unpack.cc:43 NumElements(input) >
# 0 was not true.Node number 0 (UNPACK) ...
import numpy as np
import tensorflow as tf


def any_batch(inputs):
    return [tf.TensorSpec([None, *x.shape[1:]] if len(x.shape) else [], x.dtype) for x in inputs]


def numbered(inputs):
    return [tf.TensorSpec(x.shape, x.dtype, f"input_{n}") for n, x in enumerate(inputs)]


def tflite_converter(concrete):
    owner = tf.Module()  # Without one that holds the variables, it takes a deprecated path.
    owner.held = list(concrete.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)


def to_tflite(model, inputs):
    return tflite_converter(tf.function(model).get_concrete_function(*numbered(inputs))).convert()


def load_tflite(content, xnnpack):
    kinds = tf.lite.experimental.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def tflite_slots(interpreter, side):
    """A model with a signature lists its inputs and outputs in any order, but names them."""
    if not interpreter.get_signature_list():
        return getattr(interpreter, f"get_{side}_details")()
    slots = getattr(interpreter.get_signature_runner(), f"get_{side}_details")()
    return [slots[f"{side}_{n}"] for n in range(len(slots))]


def run_tflite(interpreter, inputs):
    slots = list(zip(tflite_slots(interpreter, "input"), inputs, strict=True))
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
        for slot in tflite_slots(interpreter, "output")
    ]


def model(x):
    _, _, _, a = tf.unstack(x, 4, axis=2)[:4]
    return a


x = tf.zeros([2, 3, 4, 0])
model(x)  # This works.
interpreter = load_tflite(to_tflite(model, any_batch((x,))), xnnpack=False)
tf.nest.flatten(run_tflite(interpreter, (x,)))[0]
