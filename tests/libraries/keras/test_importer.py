import json
import zipfile

import pytest

from neuri.errors import UserError
from neuri.graph.outcome import Outcome

BUILD = """
import keras
import numpy as np
from keras import layers


class Gate(keras.Layer):
    def call(self, x):
        return x * 0.5 + x


def Model(odd=Gate):
    image = keras.Input((None, None, 3))
    tokens = keras.Input((5,))
    stem = keras.Sequential([layers.Conv2D(4, 3, padding="same", activation="swish")])
    x = odd(name="gate")(layers.BatchNormalization(momentum=0.9)(stem(image)))
    x = layers.GlobalAveragePooling2D()(x)
    y = layers.Embedding(7, 4, mask_zero=True)(tokens)
    y = layers.MultiHeadAttention(2, 2)(y, value=y)
    y = layers.Bidirectional(layers.LSTM(2, kernel_regularizer="l2"), merge_mode="concat")(y)
    shared = layers.Dense(3, dtype="mixed_float16", kernel_initializer="he_normal")
    return keras.Model([image, tokens], layers.Add()([shared(x), shared(y)]))


def example_inputs():
    return np.zeros((2, 8, 8, 3)), np.zeros((2, 5))
"""
LAYERS = (
    "Conv2D BatchNormalization GlobalAveragePooling2D Embedding MultiHeadAttention Bidirectional "
    "cast cast cast cast Dense Dense Add"
)


def imported(backend, path):
    graph, notes = backend.import_model(path, path.parent)
    result = backend.run(graph)
    assert result.outcome is Outcome.VALID, result
    assert graph.with_types(backend.observed_types()).text() == graph.text()
    return graph, notes


def saved_and_imported(backend, path):
    scope = {}
    exec(BUILD, scope)
    scope["Model"]().save(path)
    return imported(backend, path)


def names(graph):
    return sorted(api.rpartition(".")[2] for api in graph.apis)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_saved_model_keeps_all_but_its_custom_layer(in_keras, tmp_path, suffix):
    graph, notes = in_keras(saved_and_imported, tmp_path / f"net{suffix}")
    assert names(graph) == sorted(LAYERS.split())
    [note] = notes
    assert "left out 'Gate' ('gate')" in note
    for call in (
        'Conv2D(filters=4, kernel_size=(3, 3), strides=(1, 1), padding="same", '
        'dilation_rate=(1, 1), groups=1, activation="silu")',
        "BatchNormalization(axis=-1, momentum=0.9)",
        'Bidirectional(layer=keras.layers.LSTM, units=2, kernel_regularizer="l2")',
        "int32[2, 5] = integers(0, 7",
        "float16[2, 3] = keras.layers.Dense",
    ):
        assert call in graph.text()


def test_a_python_file_shows_what_its_custom_layers_do(in_keras, tmp_path):
    (tmp_path / "net.py").write_text(BUILD)
    graph, notes = in_keras(imported, tmp_path / "net.py")
    assert names(graph) == sorted([*LAYERS.split(), "multiply", "add"])
    assert notes == []


def script_of_a_seed(_backend):
    from neuri.fuzz.seeds import bundled
    from neuri.graph import read_graph
    from neuri.libraries.keras import KerasLibrary

    seed = read_graph(bundled() / "keras" / "lenet.graph")
    return seed, KerasLibrary().script(seed)


def test_a_subclassed_model_comes_back_from_its_script(in_keras, tmp_path):
    seed, script = in_keras(script_of_a_seed)
    (tmp_path / "lenet.py").write_text(script)
    graph, _ = in_keras(imported, tmp_path / "lenet.py")
    assert graph.program().nodes == seed.program().nodes


def archive(folder, config):
    path = folder / "net.keras"
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("config.json", json.dumps(config))
    return path


def layer(kind, name, reads, module="keras.layers", **config):
    """As Keras 2 saves a layer."""
    nodes = [[[each, 0, 0, {}] for each in reads]] if reads else []
    entry = {"class_name": kind, "name": name, "config": config, "inbound_nodes": nodes}
    return entry | {"module": module}


def functional(*layers):
    start = layer("InputLayer", "x", [], batch_input_shape=[None, 4], dtype="float32")
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[layers[-1]["name"], 0, 0]]}
    return {"class_name": "Functional", "config": {"layers": [start, *layers], **ends}}


def test_no_code_of_a_file_is_run(in_keras, tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "plugin.py").write_text(f"open({str(marker)!r}, 'w')")
    function = {"module": "plugin", "class_name": "function", "config": "relu"}
    config = functional(
        layer("Lambda", "a", ["x"], function=function),
        layer("Dense", "b", ["a"], module="plugin", units=4),
        layer("Dense", "c", ["b"], units=4, activation=function),
        layer("LeakyReLU", "d", ["c"], alpha=0.125),
        layer("Concatenate", "e", ["d", "x"], axis=1),
    )
    graph, notes = in_keras(with_plugins, archive(tmp_path, config))
    assert not marker.exists()
    assert names(graph) == ["Concatenate", "Dense", "LeakyReLU"]
    assert "negative_slope=0.125" in graph.text()
    assert notes == [
        "Dense lost its activation, which Keras does not know by name",
        "left out 'Lambda' ('a'): code, which is never run",
        "left out 'Dense' ('b'): a custom layer",
    ]


def with_plugins(backend, path):
    import sys

    sys.path.insert(0, str(path.parent))
    return imported(backend, path)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ([], "is damaged"),
        ({"class_name": "Functional", "config": {"layers": [3]}}, "is damaged"),
        ({"class_name": "Net", "config": {}}, "subclassed model, Net"),
        (functional(layer("ReLU", "a", ["b"]), layer("ReLU", "b", ["a"])), "cycle"),
        (functional(layer("ReLU", "a", ["nothing"])), "none of its layers makes"),
        (functional(layer("Dense", "a", ["x"], units="many")), "can hold none of its layers"),
    ],
)
def test_a_bad_file_is_the_users_to_mend(in_keras, tmp_path, config, words):
    with pytest.raises(UserError, match=words):
        in_keras(imported, archive(tmp_path, config))


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
def test_a_file_of_another_kind_is_named(in_keras, tmp_path, name):
    (tmp_path / name).write_text("text")
    with pytest.raises(UserError, match=name):
        in_keras(imported, tmp_path / name)


def test_results_are_looked_into_or_said_to_be_left_out(in_keras, tmp_path):
    (tmp_path / "model.py").write_text(
        "from types import SimpleNamespace\nimport keras, numpy\n"
        "def model(x):\n    return SimpleNamespace(y=keras.layers.Dense(2)(x), f=lambda: x)\n"
        "def example_inputs():\n    return numpy.ones((2, 3))\n"
    )
    *_, notes = in_keras(imported, tmp_path / "model.py")
    assert notes == ["left out a result of type function"]
