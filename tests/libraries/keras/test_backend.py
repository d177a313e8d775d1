import sys

import numpy as np
import pytest

from neuri.fuzz.seeds import bundled
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.keras import KerasLibrary

SEEDS = sorted((bundled() / "keras").glob("*.graph"))


def graph(body):
    return Graph.parse(f"neuri-graph 1 keras\ninput x: float32[2, 3, 4] grad\n{body}")


# Untyped, with several outputs, a half dtype, a mode of its own and other shapes.
AWKWARD = graph("""
half = keras.ops.cast(x, float16)
sequence, state = keras.layers.GRU(units=2, return_sequences=True, return_state=True)(half)
wide = keras.ops.cast(sequence, float64)
ahead, back = keras.layers.Bidirectional(
    layer=keras.layers.SimpleRNN, units=2, merge_mode=None)(wide)
normed = keras.layers.BatchNormalization(gamma_regularizer="l2"){training=False}(back)
dropped = keras.layers.Dropout(rate=0.5, seed=1)(normed)
return state, ahead, dropped
run train(steps=2, rate=0.1, optimizer="Adam")
run forward(shapes=[[3, 2, 4]])
""")
SMALL = graph("""
y = keras.layers.Dense(units=3, kernel_initializer="he_normal")(x)
z = keras.layers.LayerNormalization()(y)
run backward()
""")


def run_and_type(backend, graphs):
    return [(backend.run(each), each.with_types(backend.observed_types())) for each in graphs]


@pytest.mark.slow
def test_the_seeds_run_and_state_their_types(in_keras):
    seeds = [read_graph(path) for path in SEEDS]
    for seed, (result, typed) in zip(seeds, in_keras(run_and_type, seeds), strict=True):
        assert result.outcome is Outcome.VALID, result
        assert typed.text() == seed.text()


def directly(backend, case):
    from neuri.libraries.keras.adapter import network

    result, execution = backend.execute(case.program())
    assert result.outcome is Outcome.VALID, result
    return [network.array(each) for each in execution.results + execution.gradients]


def by_script(_backend, case):
    from neuri.libraries.keras.adapter import helpers, network

    scope = {"__name__": "__main__"}
    exec(KerasLibrary().script(case), scope)
    return [network.array(each) for each in helpers.tensors(scope["results"]) + scope["gradients"]]


def test_the_script_does_what_the_backend_does(in_keras):
    expected = in_keras(directly, AWKWARD)
    assert [each.dtype.name for each in expected[:3]] == ["float16", "float64", "float64"]
    [(_, typed)] = in_keras(run_and_type, [AWKWARD])
    for case in (AWKWARD, typed):
        for ours, scripted in zip(expected, in_keras(by_script, case), strict=True):
            np.testing.assert_array_equal(ours, scripted)


@pytest.mark.slow
def test_backends_get_the_same_weights_and_data(on_backend):
    first, second = (on_backend(name)(directly, SMALL) for name in ("torch", "jax"))
    assert len(first) == 6  # The result, and the gradients of the input and of four weights.
    for ours, theirs in zip(first, second, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "outcome", "words"),
    [
        ("y = keras.layers.Conv2D(filters=2, kernel_size=9)(x)", Outcome.INVALID, "Error"),
        ("y, z = keras.layers.ReLU()(x)", Outcome.INVALID, "the graph needs more"),
        ("y = keras.layers.UpSampling1D(size=200000)(x)", Outcome.UNSUPPORTED, "too large"),
    ],
)
def test_a_refusal_names_its_node(in_keras, call, outcome, words):
    result = in_keras(run, graph(f"w = keras.layers.ELU()(x)\n{call}"))
    assert (result.outcome, result.node) == (outcome, 1)
    assert words in result.message


def observed_scalar(_backend):
    import keras

    from neuri.libraries.keras.executor.trace import value_of

    value = value_of(keras.ops.convert_to_tensor(1.5, "bfloat16"))
    return value.dtype, value.data.tolist()


@pytest.mark.parametrize("name", ["tensorflow", "torch"])
def test_a_bfloat16_scalar_can_be_observed(on_backend, name):
    assert on_backend(name)(observed_scalar) == ("bfloat16", 1.5)


def run(backend, case):
    return backend.run(case)


def with_a_bug_of_ours(backend):
    from neuri.libraries.keras.adapter import helpers

    helpers.shape_of = None
    with pytest.raises(TypeError, match="not callable"):
        backend.run(SMALL)


def test_our_own_errors_are_raised(in_keras):
    in_keras(with_a_bug_of_ours)


def other_frameworks(backend):
    backend.run(graph("y = keras.layers.PReLU()(x)"))  # Keras checks its shape for TensorFlow's.
    return {"tensorflow", "jax"} & set(sys.modules)


def test_a_worker_holds_one_framework(on_backend):
    assert on_backend("torch")(other_frameworks) == set()
