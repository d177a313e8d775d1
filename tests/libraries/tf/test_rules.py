"""Where TensorFlow's rules come from, and those that ship."""

from collections import Counter
from itertools import pairwise, product
from random import Random

import pytest

from neuri.fuzz.seeds import bundled
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.infer.worker import run_script
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.tf import TensorFlowLibrary
from neuri.libraries.tf.adapter.allowed import PREFIX
from neuri.libraries.tf.trace import TensorFlowCatalogue
from neuri.process import Death, Pool
from neuri.rules import Rules, load_rules, shipped_version
from neuri.rules.spec import RuleFile
from neuri.rules.survey import coverage, indices_by_api


@pytest.fixture(scope="module")
def rules():
    return load_rules("tf")


def verdict(rules, text):
    [prediction] = rules.predict(Graph.parse(f"neuri-graph 1 tf\n{text}"))
    return prediction.verdict, [output.shape for output in prediction.outputs]


def test_a_sketch_gives_symbols_to_the_extents_that_it_computes():
    rules = Rules("tf")
    rules.add(
        RuleFile.of(TensorFlowCatalogue().families()[PREFIX + "AvgPoolGrad"]()).text("tf", "")
    )
    call = (
        "input g: float32[1, {}, 2, 3]\ny = tf.raw_ops.AvgPoolGrad(orig_input_shape=[1, 7, 4, 3], "
        'grad=g, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")'
    )
    assert verdict(rules, call.format(3)) == ("accepted", [(1, 7, 4, 3)])
    assert verdict(rules, call.format(4))[0] == "refused"


def traced(_backend, _channel, script):
    inspector, found = TensorFlowCatalogue().inspector(), []
    with inspector.tracing(found.append):
        run_script(script)
    searched = list(inspector.suites()[f"definition of {PREFIX}UniqueV2"][1]())
    documented = {trace.node.api for trace in inspector.suites()["examples of tf.nn"][1]()}
    return [(t.node.api, t.node.kwargs.get("axis")) for t in found], searched, documented


def test_calls_come_from_scripts_definitions_and_docstrings(in_tf, tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import tensorflow as tf\nx = tf.constant([[1.0, 2.0]])\n"
        "tf.function(lambda x: tf.reduce_max(x, 1))(tf.exp(x))\ntf.strings.length('a')\n"
    )
    calls, searched, documented = in_tf(traced, script)
    assert calls[:2] == [(PREFIX + "Exp", None), (PREFIX + "Max", 1)]
    assert searched and all(trace.node.api == PREFIX + "UniqueV2" for trace in searched)
    assert PREFIX + "Softmax" in documented


def test_shipped_rules_are_allow_listed_and_cover_most_ops(rules):
    found = coverage(rules)
    assert all(map(TensorFlowLibrary().allows, found.apis))
    assert len(found.usable) >= 400


@pytest.mark.parametrize(
    "call",
    [
        "Cast(x=x, DstT=float32)",
        "Reshape(tensor=x, shape={shape})",
        "Identity(input=x)",
        "ZerosLike(x=x)",
    ],
)
def test_the_engines_own_calls_have_rules_in_every_rank_and_usual_dtype(rules, call):
    for rank, dtype in product(range(6), ("bool", "int8", "int64", "bfloat16", "complex64")):
        text = f"input x: {dtype}{[2] * rank}\ny = {PREFIX}{call.format(shape=[2] * rank)}"
        assert verdict(rules, text)[0] == "accepted", text


def test_rules_accept_nearly_every_call_of_the_bundled_seeds(rules):
    graphs = map(read_graph, (bundled() / "tf").glob("*.graph"))
    verdicts = Counter(each.verdict for graph in graphs for each in rules.predict(graph))
    assert verdicts["accepted"] >= 0.97 * verdicts.total() > 150


def runs_as_predicted(backend, _channel, graph):
    if backend.run(graph).outcome is not Outcome.VALID:
        return False
    pairs = zip(graph.program().nodes[0].outputs, backend.observed_types()[0], strict=True)
    return all(said in (None, seen) for said, seen in pairs)


def test_instances_of_every_op_run_as_predicted(rules, tf_server):
    if TensorFlowLibrary().version() != shipped_version("tf"):
        pytest.skip("another version of TensorFlow")
    random = Random(0)
    chosen = [random.choice(own) for own in indices_by_api(rules).values() for _ in range(2)]
    graphs = [rules.instance(index, random.getrandbits(32), backward=True) for index in chosen]
    with Pool(tf_server, 1) as pool:
        results = pool.map(runs_as_predicted, [g for g in graphs if g is not None], seconds=10)
        failed = [g.text() for g, result in results if isinstance(result, Death) or not result]
    assert graphs.count(None) < 0.01 * len(graphs)
    assert len(failed) < 0.01 * len(graphs), failed


@pytest.mark.parametrize("op", ["SparseSoftmax", "SparseTensorDenseMatMul", "SparseAdd"])
def test_generated_sparse_indices_are_distinct_and_in_order(rules, op):
    """Otherwise the result is undefined, and the oracle checks none of its values."""
    entries = [at for at in rules.of_api(PREFIX + op) if rules[at].grade == "family"]
    graphs = [rules.instance(at, seed) for at in entries for seed in range(30)]
    found = [values_of(graph.program().sources[0]).tolist() for graph in graphs]
    assert all(a < b for rows in found for a, b in pairwise(rows))
    assert max(map(len, found)) > 3
