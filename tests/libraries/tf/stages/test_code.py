"""Graphs with code under AutoGraph: what it promises is compared, and its limits are no faults."""

import re
import runpy
import tempfile
import textwrap
from random import Random
from unittest import mock

import pytest

from neuri.code import generation
from neuri.fuzz.sources.python import Python
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Judge
from neuri.process import Pool, Server
from neuri.stages.stage import Claim
from tests.pipelines import through

LIBRARY = known_library("tf")
FUNCTION = through("tf", "function")

needs_tf = pytest.mark.skipif(not LIBRARY.version(), reason="TensorFlow is not installed")


def program(body, step="forward"):
    head = f"""
        neuri-graph 2 tf
        input x: float32[3] grad = literal(1, 2, 4)
        input n: int changes(value=[3]) = 2
        weight w: float32[3] = full(1)
        run {step}()
        run {step}(change=1)
        code
        class Model(tf.Module):
            def __init__(self):
                self.total = tf.Variable(weight(0))
                self.count = 0
            def forward(self, x, n):
                big = tf.reduce_sum(x) > 5
    """
    text = textwrap.dedent(head).strip() + "\n" + textwrap.indent(textwrap.dedent(body), " " * 8)
    return Graph.parse(text)


LOOP = """
    for k in tf.range(n):
        if big and k == 2:
            break
        x = (x * 2 + self.total) % 13
        self.total.assign_add(tf.ones([3]))
    return {'x': x, 'more': [n, 'text', None, 1.5]}
"""
LIMITS = {
    "side effect in a branch": "log = []\nif not big:\n    log.append(1)\nreturn x + len(log)",
    "side effect in a branch or a loop": (
        "values = iter(range(9))\nfor _ in tf.range(3):\n    x += next(values)\nreturn x"
    ),
    "Python side effect": (
        "def step():\n    nonlocal x\n    x = x + 1\nif not big:\n    step()\nreturn x"
    ),
    "outlives the call": "self.count += 1\nreturn x + self.count",
    "Python value that depends": "if big:\n    n = 3\nreturn x + isinstance(n, int)",
    "must also be initialized": "if big:\n    y = x\nreturn y",
    "has shape": "for _ in tf.range(2):\n    x = tf.concat([x, x], 0)\nreturn x",
    "has dtype": "for _ in tf.range(2):\n    x = tf.cast(x, tf.int32)\nreturn x",
    "an error in a branch": (
        "try:\n    if not big:\n        raise KeyError\nexcept KeyError:\n    x = -x\nreturn x"
    ),
    "the text of a tensor": "return f'{[x]}'",
    "a symbolic tensor in code": (
        "def sizes():\n    yield len(x)\n"
        "try:\n    x = x + sum(sizes())\nexcept TypeError:\n    x = -x\nreturn x"
    ),
    "not converted": "try:\n    bool(big)\nexcept TypeError:\n    x = -x\nreturn x",
}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with Server(Judge, LIBRARY, cache) as server, Pool(server, 1) as pool:
        yield lambda job, item: next(iter(pool.map(job, [item], 120)))[1]


def judge(tools, _, item):
    pipeline, graph = item
    return tools.judge("tf.xla", [graph], pipeline=pipeline)[0]


def files_left(tools, channel, item):
    folder, job = item
    with mock.patch.object(tempfile, "tempdir", str(folder)):
        assert judge(tools, channel, job).tested
    return [*folder.iterdir()]


def script_fails(graph, verdict, folder):
    claim = Claim("title", FUNCTION, "wrong-value", verdict.place, baseline=True)
    script = folder / "repro.py"
    script.write_text(re.sub(r".*tf.config.threading.*", "", LIBRARY.reproducer(graph, claim)))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except AssertionError:
        return True
    return False


def with_loops_cut_short(tools, channel, item):
    """A planted fault: a staged loop over a range skips its last trip."""
    from tensorflow.python.autograph.operators import control_flow

    graph, folder = item
    original = control_flow._tf_while_stmt

    def faulty(test, body, get_state, *rest):
        return original(lambda: test() & (get_state()[0] < 1), body, get_state, *rest)

    with mock.patch.object(control_flow, "_tf_while_stmt", faulty):
        verdict = judge(tools, channel, (FUNCTION, graph))
        shown = verdict.fault and script_fails(graph, verdict, folder)
    return verdict, shown, script_fails(graph, verdict, folder)


@needs_tf
@pytest.mark.parametrize("stage", ["grappler", "xla"])
def test_staged_code_agrees_with_eager_mode(ask, tmp_path, stage):
    assert ask(files_left, (tmp_path, (through("tf", stage), program(LOOP)))) == []
    verdict = ask(judge, (through("tf", stage), program(LOOP)))
    assert (verdict.outcome, verdict.dismissed, verdict.fell_back) == (Outcome.VALID, None, False)


@needs_tf
@pytest.mark.parametrize("step", ["forward", "backward"])
def test_a_fault_of_autograph_is_reported_and_its_script_shows_it(ask, tmp_path, step):
    verdict, shown, stays = ask(with_loops_cut_short, (program(LOOP, step), tmp_path))
    assert (verdict.kind, verdict.fault, shown, stays) == ("wrong-value", True, True, False)


@needs_tf
@pytest.mark.parametrize("words", LIMITS)
def test_a_documented_limit_is_unsupported(ask, words):
    verdict = ask(judge, (FUNCTION, program(LIMITS[words])))
    assert verdict.outcome is Outcome.UNSUPPORTED and words in verdict.message, verdict


@needs_tf
def test_a_model_that_autograph_leaves_unconverted_is_no_pass(ask):
    graph = program("for _ in range(n):\n    x += 1\nelse:\n    x = -x\nreturn x")
    assert ask(judge, (FUNCTION, graph)).fell_back


def test_generated_programs_are_in_the_grammar():
    graphs = [Graph(generation.generate(LIBRARY.dialect, Random(seed))) for seed in range(30)]
    assert not any(map(LIBRARY.refusal, graphs))
    suited = [name for name, each in LIBRARY.targets.items() if Python.suits(LIBRARY, each)]
    assert suited == ["tf.graph", "tf.xla"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return tf.io.read_file('a')", "tf.io.read_file is not allowed"),
        ("return tf.raw_ops.WriteFile(filename='a', contents='')", "WriteFile is not allowed"),
        ("return x.numpy()", "the attribute numpy is not allowed"),
    ],
)
def test_code_reaches_only_listed_names(body, cause):
    assert cause in LIBRARY.refusal(program(body))


@pytest.mark.parametrize("library", ["tf", "keras"])
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("input x: int = 2\nreturn x", "use a 0-d tensor"),
        ("input x: float32[2] storage(1)\ninput y: float32[2] storage(1)\nreturn x, y", "shared"),
        ("input x: float32[2]\nreturn x\nrun forward(write=True)", "only a graph for torch"),
    ],
)
def test_what_only_pytorch_has_is_refused_by_name(library, lines, cause):
    assert cause in known_library(library).refusal(Graph.parse(f"neuri-graph 2 {library}\n{lines}"))
