"""Which cases get a short script. `stages/test_vote.py` and `test_onnx.py` run them."""

import pytest

from neuri.graph import Graph
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.stages.reproducer import reproducer
from neuri.libraries.tf.adapter.startup import ONEDNN
from neuri.stages.observation import Phase, Place, Role
from neuri.stages.stage import Blame, Claim

pytestmark = pytest.mark.skipif(KerasLibrary().version() is None, reason="needs Keras")


def program(layer, plan="forward()"):
    return Graph.parse(f"""neuri-graph 1 keras
input x: float32[2, 3] = normal(seed=4)
y: float32[2, 3] = keras.layers.{layer}(x)
run {plan}""").program()


def script(program, kind="wrong-value"):
    blame = Blame(("torch",), ("jax",), Phase.FORWARD)
    claim = Claim("title", None, kind, Place(0, Role.ACTIVATION, 1), blame=blame, short=True)
    return reproducer(program, claim, blame)


def test_it_has_only_what_the_fault_needs():
    assert "model.weights" not in script(program("ReLU()"))
    error = script(program("Dense(units=3)"), "exception")
    assert not any(word in error for word in ("subprocess", "weights", "X64", "def "))


@pytest.mark.parametrize("short", [True, False])
@pytest.mark.parametrize("setting", [None, "1"])
@pytest.mark.parametrize(
    ("blamed", "witness", "is_pinned"),
    [("tensorflow", "jax", True), ("jax", "tensorflow", True), ("torch", "jax", False)],
)
def test_a_script_with_tensorflow_has_the_onednn_setting_of_the_voter(
    monkeypatch, blamed, witness, is_pinned, setting, short
):
    monkeypatch.setenv(ONEDNN, setting) if setting else monkeypatch.delenv(ONEDNN, raising=False)
    blame = Blame((blamed,), (witness,), Phase.FORWARD)
    place = Place(0, Role.ACTIVATION, 1)
    claim = Claim("title", None, "wrong-value", place, blame=blame, short=short)
    text, used = reproducer(program("ReLU()"), claim, blame), setting or "0"
    assert backends.environment("tensorflow")[ONEDNN] == used
    assert (f'os.environ["{ONEDNN}"] = "{used}"' in text.partition("import keras")[0]) == is_pinned


@pytest.mark.parametrize(("plan", "is_short"), [("forward()", True), ("backward()", False)])
def test_backends_that_draw_their_own_masks_are_not_compared(plan, is_short):
    assert ("class Model" not in script(program("Dropout(rate=0.5)", plan))) == is_short


def _has_the_oracles_values(_, program):
    import numpy as np

    from neuri.libraries.keras.adapter import helpers, network

    names = {}
    exec(script(program).partition("\nresult = ")[0].replace("sys.argv[1:]", "False"), names)
    layer = helpers.seeded(network.Network(program).layer(0), (2, 3))
    pairs = zip(names["model"].get_weights(), layer.get_weights(), strict=True)
    return all(np.allclose(*x) for x in [*pairs, (names["data"], values_of(program.sources[0]))])


@pytest.mark.parametrize("layer", ["Dense(units=3)", "BatchNormalization()"])
def test_its_values_are_those_that_the_oracle_judged(on_backend, layer):
    assert on_backend("torch")(_has_the_oracles_values, program(layer))
