import lzma

import pytest

from neuri.fuzz.seeds import bundled
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.infer import pipeline
from neuri.infer.worker import run_script
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.trace import KerasCatalogue
from neuri.rules import load_rules, load_stamped

RULES = load_rules("keras")
LIBRARY = KerasLibrary()


def instances(api):
    return [RULES.instance(index, seed=1) for index in RULES.of_api(api)]


def test_every_layer_has_a_rule_for_each_of_its_ranks():
    for api, layer in LIBRARY.layer_space().items():
        programs = [graph.program() for graph in instances(api) if graph]
        assert {len(each.sources[0].type.shape) for each in programs} >= {*layer.input_ranks}, api


def test_rules_accept_every_layer_of_the_seeds():
    for path in (bundled() / "keras").glob("*.graph"):
        assert {each.verdict for each in RULES.predict(read_graph(path))} == {"accepted"}, path


def mispredicted(backend, graphs):
    return [
        graph.text()
        for graph in graphs
        if backend.run(graph).outcome is not Outcome.VALID
        or graph.with_types(backend.observed_types()).text() != graph.text()
    ]


def test_keras_returns_what_the_rules_predict(on_backend):
    graphs = [RULES.instance(index, seed=7) for index in range(0, len(RULES), 19)]
    assert all(LIBRARY.refusal(graph) is None for graph in graphs)
    assert on_backend("torch")(mispredicted, graphs) == []


class TwoLayers(KerasCatalogue):
    """RepeatVector has only its docstring to go by, and ELU is offered a bad option."""

    def families(self):
        return {"keras.layers.ELU": super().families()["keras.layers.ELU"]}

    def options(self, api):
        return {"alpha": (0.5, "steep", 2.0)} if api == "keras.layers.ELU" else {}


@pytest.mark.skipif(LIBRARY.version() is None, reason="Keras is not installed")
@pytest.mark.slow
def test_inference_learns_a_rule_from_a_docstring_and_measures_options(tmp_path):
    pipeline.infer(LIBRARY, TwoLayers(), tmp_path, apis=["RepeatVector", "ELU"])
    rules, _ = load_stamped("keras", [tmp_path])
    graph = Graph.parse(
        "neuri-graph 1 keras\ninput x: float16[5, 7]\n"
        "y = keras.layers.RepeatVector(n=9)(x)\n"
        "z = keras.layers.ELU(alpha=0.25)(x)\n"
        "w = keras.layers.RepeatVector(n=-1)(x)"
    )
    repeated, activated, refused = rules.predict(graph)
    assert (rules[repeated.rule].grade, repeated.outputs) == ("rule", [("float16", (5, 9, 7))])
    assert (activated.verdict, refused.verdict) == ("accepted", "refused")
    families = lzma.decompress((tmp_path / "families.rules.xz").read_bytes())
    assert b"options keras.layers.ELU(alpha=[0.5, 2.0])" in families


SCRIPT = """
import keras
import numpy as np

model = keras.Sequential([keras.layers.Embedding(5, 2), keras.layers.Flatten()])
model(np.zeros((3, 4), "int32"))
"""


def traces_of(_backend, path):
    traces = []
    with KerasCatalogue().inspector().tracing(traces.append):
        run_script(path)
    return traces


def test_a_script_is_traced_layer_by_layer(in_keras, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    *_, embedding, flatten = in_keras(traces_of, tmp_path / "train.py")
    assert embedding.node.layer.kwargs == {"input_dim": 5, "output_dim": 2}
    assert embedding.values[0].max() < 5
    assert (flatten.node.api, flatten.types) == ("keras.layers.Flatten", (("float32", (3, 4, 2)),))
