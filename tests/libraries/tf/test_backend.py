import os
import runpy
import sys
from pathlib import Path

import pytest

from neuri._core import Generator
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import VALID, Outcome
from neuri.libraries.tf import TensorFlowLibrary
from neuri.libraries.tf.adapter import allowed
from neuri.rules import load_rules

SEEDS = sorted((Path(__file__).parents[3] / "corpus" / "tf").glob("*.graph"))
RECIPES = (
    *("normal(seed=1)", "uniform(-1, 300)", "integers(-3, 4)", "distinct(0, 9)", "sorted()"),
    *("probabilities()", "positive_definite()", "special(seed=2)", "full(-inf)"),
    "coordinates(0, 3)",
)


def graph_of(text):
    return Graph.parse("neuri-graph 1 tf\n" + text.replace("= _", f"= {allowed.PREFIX}"))


def state_of_server(_backend):
    return len(os.listdir("/proc/self/task")), "torch" in sys.modules


def test_loading_starts_no_thread_and_needs_no_torch(tf_server):
    assert tf_server.call(state_of_server) == (1, False)


def outcomes(backend, _channel, graphs):
    return [backend.run(graph) for graph in graphs]


def test_refusals_and_declared_limits_are_told_apart(in_tf):
    cases = {
        "input x: float32[2, 3]\ny = _MatMul(a=x, b=x)": (Outcome.INVALID, 0),
        "input x: float32[2]\ny = _Abs(x)": (Outcome.INVALID, 0),
        "input x: float32[2]\ny = _Abs(z=x)": (Outcome.INVALID, 0),
        "input x: float32[2]\ny, z = _Abs(x=x)": (Outcome.INVALID, 0),
        "input x: bool[2]\ny = _Identity(input=x)\nz = _Sin(x=y)": (Outcome.UNSUPPORTED, 1),
        "input x: complex32[2]\ny = _Abs(x=x)": (Outcome.UNSUPPORTED, None),
        "input x: float32[]\ny = _Fill(dims=[9000, 900], value=x)": (Outcome.UNSUPPORTED, 0),
        "input x: float32[2, 2] grad = positive_definite()\nl, p = _Lu(input=x)\nrun backward()": (
            Outcome.UNSUPPORTED,
            None,
        ),
        "input x: float32[2] grad\ny = _IsNan(x=x)\nrun backward()": (Outcome.VALID, None),
    }
    results = in_tf(outcomes, list(map(graph_of, cases)))
    assert [(each.outcome, each.node) for each in results] == list(cases.values())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('y = _ReadFile(filename="a")', "not an allowed"),
        ('y = _PyFuncStateless(input=[], token="a", Tout=[])', "not an allowed"),
        ('y = _ImmutableConst(dtype=int8, shape=[1], memory_region_name="a")', "not an allowed"),
        ('input x: int8[1]\ny = _DebugIdentity(input=x, debug_urls=["a"])', "not an allowed"),
        ("input x: int8[1]\ny = _Identity(input=tf.io.gfile)", "not an allowed constant"),
        ("input x: int8[2] strides(2)\ny = _Abs(x=x)", "no strides"),
        ("input x: int8[2]\ny = _Cast(x=x, DstT=complex32)", "no dtype"),
    ],
)
def test_a_graph_is_data(text, reason):
    assert reason in TensorFlowLibrary().refusal(graph_of(text))


def unfit(_backend, _channel):
    from neuri.libraries.tf.adapter.definitions import fit_ops

    fit = {allowed.PREFIX + line.partition("(")[0] for line in fit_ops()}
    import tensorflow as tf

    present = {api for api in allowed.apis() if hasattr(tf.raw_ops, api.rpartition(".")[2])}
    return present - fit


def test_every_allowed_op_is_stateless_and_numeric_by_its_definition(in_tf):
    assert in_tf(unfit) == set()


def disagreements(backend, _channel, graphs, folder):
    """The scripts of the valid graphs that differ from direct calls, and how many were valid."""
    import tensorflow as tf

    def contents(tensors):
        return [t if t is None else (t.dtype, t.shape, t.numpy().tobytes()) for t in tensors]

    wrong, valid = [], 0
    for graph in graphs:
        result, direct = backend.execute(graph.program())
        if result == VALID:
            valid += 1
            (path := folder / "script.py").write_text(TensorFlowLibrary().script(graph))
            script = runpy.run_path(str(path), run_name="__main__")
            theirs = [*tf.nest.flatten(script["results"]), *script.get("gradients", [])]
            if contents([*direct.results, *direct.gradients]) != contents(theirs):
                wrong.append(path.read_text())
    return wrong, valid


def test_scripts_agree_with_direct_calls_on_seeds_recipes_and_plans(in_tf, tmp_path):
    graphs = [read_graph(path) for path in SEEDS]
    for dtype in allowed.DTYPES:
        shapes = ("[]", "[0, 2]", "[2, 2]")
        sources = [f"{dtype}{shape} = {recipe}" for shape in shapes for recipe in RECIPES]
        lines = [f"const c{number}: {each}" for number, each in enumerate(sources)]
        names = ", ".join(f"c{number}" for number in range(len(sources)))
        graphs.append(graph_of("\n".join([*lines, "y = _Identity(input=c0)", f"return {names}"])))
    graphs.append(
        graph_of(
            "input x: float32[2, 3] grad\nweight w: float32[3] grad = literal(1, nan, -0.0)\n"
            "a, b = _Unpack(value=x, num=2)\ny = _Mul(x=a, y=w)\nreturn y\n"
            "run forward()\nrun train(steps=3, shapes=[[2, 1]])"
        )
    )
    assert in_tf(disagreements, graphs, tmp_path) == ([], len(graphs))


def test_scripts_agree_with_direct_calls_on_generated_graphs(in_tf, tmp_path):
    rules = load_rules("tf")
    generator = Generator(rules, 0)
    graphs = [generator.generate(5) for _ in range(150)]
    unsteady = {"random", "uninitialised", "writes"}
    steady = [g for g in graphs if not any(unsteady & set(rules.traits(api)) for api in g.apis)]
    wrong, valid = in_tf(disagreements, steady, tmp_path)
    assert wrong == [] and valid > 0.9 * len(steady) > 50


def retyped_and_finite(backend, _channel, graphs):
    import numpy as np

    found = []
    for graph in graphs:
        execution = backend.execute(graph.program())[1]
        finite = all(np.isfinite(t.numpy()).all() for t in execution.results + execution.gradients)
        found.append((graph.with_types(backend.observed_types()).text(), finite))
    return found


def test_seeds_state_their_types_and_stay_finite(in_tf):
    graphs = [read_graph(path) for path in SEEDS]
    assert len(graphs) >= 20
    assert in_tf(retyped_and_finite, graphs) == [(graph.text(), True) for graph in graphs]
