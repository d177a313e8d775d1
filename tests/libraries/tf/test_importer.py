import pytest

from neuri.errors import UserError
from neuri.libraries.tf.adapter.allowed import PREFIX

MODEL = """
import tensorflow as tf


class Model(tf.Module):
    def __init__(self):
        self.table = tf.Variable(tf.random.normal([30, 4]))
        self.kernel = tf.Variable(tf.random.normal([4, 4]))

    @tf.function(input_signature=[tf.TensorSpec([None, 5], tf.int32)])
    def __call__(self, ids):
        rows = tf.reshape(tf.gather(self.table, ids), [tf.shape(ids)[0] * 5, -1])
        for _ in tf.range(2):
            rows = rows @ self.kernel
        return tf.tanh(rows) if tf.size(rows) > 0 else -rows


def example_inputs():
    return (tf.constant([[1, 2, 3, 4, 5]]),)
"""
OPS = [PREFIX + op for op in ("GatherV2", "Reshape", "MatMul", "MatMul", "Tanh")]


def imported(backend, _channel, path):
    return backend.import_model(path, path.parent)


def saved_and_imported(backend, _channel, path):
    import tensorflow as tf

    from neuri.libraries.tf.importer.model_file import load

    model = load(path).model()
    tf.saved_model.save(model, str(path.parent / "saved"), signatures=model.__call__)
    return backend.import_model(path.parent / "saved", path.parent)


def written(folder, text):
    (path := folder / "net.py").write_text(text)
    return path


@pytest.mark.parametrize("route", [imported, saved_and_imported])
def test_functions_loops_and_arithmetic_on_shapes_become_plain_calls(in_tf, tmp_path, route):
    graph, notes = in_tf(route, written(tmp_path, MODEL))
    program = graph.program()
    assert (graph.apis, notes) == (OPS, [])
    assert program.nodes[1].kwargs["shape"] == [5, -1]
    assert [source.role for source in program.sources] == ["input", "weight", "weight"]
    assert len(list(tmp_path.glob("*.npy"))) == 1


def model_file(body, inputs="tf.ones([2, 3]),"):
    return (
        f"import tensorflow as tf\ndef model(x, *rest):\n    return {body}\n"
        f"def example_inputs():\n    return {inputs}\n"
    )


def test_an_axis_that_is_an_input_stays_a_tensor(in_tf, tmp_path):
    text = model_file("tf.reduce_sum(x, rest[0])", "tf.ones([2, 3]), tf.constant(1)")
    assert "Sum(input=x0, axis=x1)" in in_tf(imported, written(tmp_path, text))[0].text()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x + tf.random.uniform([3])", "cannot express the op RandomUniform"),
        ("x @ x", r"net.py:3: the model raised InvalidArgumentError"),
        ("3", "returns no tensor"),
    ],
)
def test_what_cannot_be_imported_is_named(in_tf, tmp_path, body, message):
    with pytest.raises(UserError, match=message):
        in_tf(imported, written(tmp_path, model_file(body)))


def test_a_folder_that_is_no_saved_model_is_refused(in_tf, tmp_path):
    with pytest.raises(UserError, match="not a SavedModel"):
        in_tf(imported, tmp_path)
