import subprocess
import sys

import pytest

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.adapter import backends


def refusal(call, plan="forward()", source=""):
    text = f"neuri-graph 1 keras\ninput x: float32[2, 3, 4] {source}\ny = {call}\nrun {plan}"
    return KerasLibrary().refusal(Graph.parse(text))


@pytest.mark.parametrize(
    "call",
    [
        'keras.layers.Dense(units=2, activation="swish", dtype=float16){training=True}(x)',
        'keras.layers.Bidirectional(layer=keras.layers.GRU, units=2, merge_mode="sum")(x)',
        "keras.layers.Attention()([x, x], use_causal_mask=True)",
        "keras.ops.cast(x, bfloat16)",
    ],
)
def test_layers_and_adapters_are_allowed(call):
    assert refusal(call) is None


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ('keras.layers.Lambda(function="print")(x)', "not an allowed layer"),
        ('keras.layers.TFSMLayer(filepath="model")(x)', "not an allowed layer"),
        ("keras.layers.Dens(units=2)(x)", "did you mean keras.layers.Dense?"),
        ('keras.layers.Dense(units=2, activation="builtins.print")(x)', "not an allowed value"),
        ('keras.layers.Dense(units=2, activation=["relu"])(x)', "only plain values"),
        ("keras.layers.Dense(units=2, activation=builtins.print)(x)", "only plain values"),
        ('keras.layers.Dense(units=2, name="a")(x)', "name= is not an allowed keyword"),
        ('keras.layers.Dense(units=2, dtype="int8_from_float32")(x)', "takes a dtype"),
        ('keras.layers.Dense(2, "print")(x)', "by keyword"),
        ("keras.layers.Dense(units=2){kernel=x}(x)", "the only state is training"),
        ("keras.layers.Dense(units=2)(x, training=True)", "no keyword training"),
        ("keras.layers.Dense(x)", "is a layer"),
        ("keras.layers.TimeDistributed(layer=keras.layers.Lambda)(x)", "must name an allowed"),
        ("keras.layers.TimeDistributed(layer=keras.layers.Bidirectional)(x)", "cannot wrap"),
        (
            'keras.layers.TimeDistributed(layer=keras.layers.Activation, activation="print")(x)',
            "not an allowed value",
        ),
        ('keras.ops.cast(x, "string")', "no strings"),
    ],
)
def test_what_could_reach_other_code_is_refused(call, reason):
    assert reason in refusal(call)


def test_plans_and_sources_are_checked():
    call = "keras.layers.ReLU()(x)"
    assert refusal(call, 'train(loss="Huber", optimizer="Adam")') is None
    assert "unknown optimizer" in refusal(call, 'train(optimizer="get")')
    assert "no strides" in refusal(call, source="strides(1, 2, 6)")


def test_the_library_imports_no_framework():
    code = (
        "import sys; from neuri.libraries.keras import KerasLibrary; KerasLibrary().layer_space(); "
        "assert not {'keras', 'torch', 'tensorflow', 'jax', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_backend_is_the_users_or_else_the_cheapest(monkeypatch):
    monkeypatch.setattr(backends, "installed", lambda: ["tensorflow", "jax"])
    monkeypatch.setattr(backends, "package_folder", lambda package: package != "torch")
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    assert backends.chosen() == "tensorflow"
    monkeypatch.setenv("KERAS_BACKEND", "numpy")
    assert backends.chosen() == "numpy"
    for name, advice in (("torch", "pip install torch"), ("theano", "The choices are")):
        monkeypatch.setenv("KERAS_BACKEND", name)
        with pytest.raises(UserError, match=advice):
            backends.chosen()


def test_numpy_is_what_is_covered_on_the_numpy_backend(monkeypatch):
    monkeypatch.setattr(backends, "chosen", lambda: "numpy")
    files = KerasLibrary().native_files()
    assert files
    assert all("numpy" in path.parts for path in files)


def test_one_backend_leaves_nothing_to_compare(monkeypatch):
    monkeypatch.setattr(backends, "installed", lambda: ["torch"])
    assert "keras" not in KerasLibrary().targets
    assert "pip install jax" in KerasLibrary().missing_targets["keras"]
