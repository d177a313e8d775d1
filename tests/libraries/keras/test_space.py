import inspect

import pytest

from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.adapter import vocabulary
from neuri.libraries.keras.adapter.signatures import constructors

SPACE = KerasLibrary().layer_space()


def installed_signatures(_backend):
    import keras

    found = {}
    for api in constructors():
        kind = getattr(keras.layers, api.rpartition(".")[2])
        _, *parameters = inspect.signature(kind.__init__).parameters.values()
        found[api] = {
            each.name: "required" if each.default is each.empty else each.default
            for each in parameters
            if each.kind is not each.VAR_KEYWORD
        }
    return keras.__version__, found


def test_the_signatures_are_those_of_keras(in_keras):
    version, found = in_keras(installed_signatures)
    if not version.startswith("3.16."):
        pytest.skip("layers.txt is from Keras 3.16")
    assert found == {
        api: {key: "required" if value is ... else value for key, value in keywords.items()}
        for api, keywords in constructors().items()
    }


def classes_without_a_choice(_backend):
    from keras.src import activations, constraints, initializers, regularizers

    missing = {}
    for keyword, module in (
        ("activation", activations),
        ("initializer", initializers),
        ("regularizer", regularizers),
        ("constraint", constraints),
    ):
        named = (module.ALL_OBJECTS_DICT[each] for each in vocabulary.choices(keyword) if each)
        missing[keyword] = {each.__name__ for each in set(module.ALL_OBJECTS) - set(named)}
    return missing


def test_every_choice_that_keras_knows_by_name_is_counted(in_keras):
    assert in_keras(classes_without_a_choice) == {
        "activation": {"linear", "threshold"},
        "initializer": {"Initializer"},
        "regularizer": {"Regularizer"},
        "constraint": {"Constraint"},
    }


def test_a_layer_has_its_ranks_and_every_parameter():
    lstm = SPACE["keras.layers.LSTM"]
    assert (lstm.input_ranks, lstm.output_ranks) == ((3,), (2, 3))
    assert lstm.parameters.keys() == constructors()["keras.layers.LSTM"].keys()
    assert lstm.parameters["units"].values is None
    assert lstm.parameters["go_backwards"].values == (False, True)
    assert "identity" in lstm.parameters["kernel_initializer"].values
    assert "identity" not in lstm.parameters["bias_initializer"].values
    assert SPACE["keras.layers.ConvLSTM3D"].input_ranks == (6,)
    assert SPACE["keras.layers.ZeroPadding2D"].parameters["padding"].values is None
    assert sum(layer.merge for layer in SPACE.values()) == 8


def test_a_default_is_among_the_values():
    for api, layer in SPACE.items():
        for keyword, (values, default) in layer.parameters.items():
            assert values is None or default is ... or default in values, (api, keyword)
