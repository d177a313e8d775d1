"""Each layout and mode runs, does what its name says, and does the same in a script."""

import pytest
import torch

from neuri.graph import Graph
from neuri.graph.outcome import VALID, Outcome
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter import kinds
from neuri.libraries.torch.backend import TorchExecution
from tests.libraries.torch.agreement import fingerprint, graph_of, run_script

MODEL = """input x: float32[2, 3] grad = normal(seed=1)
input y: float32[2, 3] = normal(seed=2)
input count: int64[] = full(2)
a = torch.mul(x, y)
b = torch.nn.Linear(3, 3)(a)
c = torch.pow(b, count)
d = torch.sin(c)
"""
CUBE = "input x: float64[2] = literal(2.0, 3.0)\ny = torch.pow(x, 3)\n"


def results_of(backend, text):
    result, execution = backend.execute(graph_of(text).program())
    assert result == VALID
    return execution.results


@pytest.mark.parametrize("row", kinds.MODES, ids=lambda row: row[0].name)
def test_every_mode_runs_and_its_script_agrees(backend, tmp_path, row):
    for mode in row:
        graph = Graph(graph_of(MODEL).program()._replace(modes=(mode,)))
        assert Graph.parse(graph.text()).program().modes == (mode,)
        assert library("torch").refusal(graph) is None
        result, direct = backend.execute(graph.program())
        assert result == VALID, mode
        script = run_script(graph.program(), tmp_path)
        assert list(map(fingerprint, direct.results)) == list(map(fingerprint, script["results"]))
        assert torch.get_num_threads() == 1
        assert not torch.are_deterministic_algorithms_enabled()


# The cotangents and tangents of two elements are 1/4 and 1.
@pytest.mark.parametrize(
    ("modes", "expected"),
    [
        ("under jvp()", [[8, 27], [3, 27]]),
        ("under forward_ad()", [[8, 27], [3, 27]]),
        ("under vjp()", [[8, 27], [3, 27]]),
        ("under gradients()", [[3, 27]]),
        ("under gradients(order=2)", [[0.75, 18]]),
        (
            'under vmap(axis=-1, inputs=slice(None, None, None), randomness="different")\n'
            "under vjp()",
            [[[8, 27]] * 2, [[3, 27]] * 2],
        ),
    ],
)
def test_derivatives(backend, modes, expected):
    assert [each.tolist() for each in results_of(backend, CUBE + modes)] == expected


def test_an_optimizer_moves_the_inputs_down_the_gradient(backend):
    [moved] = results_of(backend, CUBE + 'under optimizer("Adam")')
    assert moved.tolist() == pytest.approx([1.998, 2.998], abs=1e-5)


def test_autocast_lowers_a_product(backend):
    text = "input x: float32[2, 2]\ny = torch.mm(x, x)\nunder autocast(dtype=bfloat16)"
    assert results_of(backend, text)[0].dtype == torch.bfloat16


def test_a_mode_blames_the_node_that_refuses(backend):
    result = backend.run(graph_of(CUBE + "z = torch.mm(y, y)\nunder jvp()"))
    assert (result.outcome, result.node) == (Outcome.INVALID, 1)


def test_our_error_inside_a_mode_is_not_the_librarys(backend, monkeypatch):
    monkeypatch.setattr(TorchExecution, "outputs", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backend.run(graph_of("input x: float32[2]\na, b = torch.unbind(x)\nunder jvp()"))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("under backward()", "there is no mode backward"),
        ("under threads(count=1000)", "does not take these arguments"),
        ('under optimizer("Optimizer")', "does not take these arguments"),
    ],
)
def test_only_listed_modes_are_allowed(line, reason):
    assert reason in library("torch").refusal(graph_of(CUBE + line))


@pytest.mark.parametrize("name", ["tf", "keras"])
def test_other_libraries_have_no_modes(name):
    graph = Graph.parse(f"neuri-graph 1 {name}\ninput x: float32[2]\nreturn x\nunder jvp()")
    assert "no mode jvp" in library(name).refusal(graph)


@pytest.mark.parametrize("layout", kinds.LAYOUTS)
def test_a_layout_keeps_the_values(backend, tmp_path, layout):
    program = graph_of(f"input x: float32[4, 6] layout({layout}) = integers(-2, 3)\nreturn x")
    [plain] = results_of(backend, "input x: float32[4, 6] = integers(-2, 3)\nreturn x")
    [direct] = backend.execute(program.program())[1].results
    for made in (direct, run_script(program.program(), tmp_path)["results"]):
        if made.is_nested:
            assert torch.equal(torch.cat(made.unbind()), plain.flatten()[1:])
        else:
            dense = made.dequantize() if made.is_quantized else made.to_dense()
            torch.testing.assert_close(dense, plain, atol=0.05, rtol=0)


def test_the_oracle_gets_only_what_it_can_compare():
    can_compare = library("torch").can_compare
    assert can_compare(graph_of(CUBE))
    assert can_compare(graph_of(CUBE + "under jvp()"))
    assert not can_compare(graph_of(CUBE + "under forward_ad()"))
    assert not can_compare(graph_of("input x: float32[2] layout(quint8)\ny = torch.relu(x)"))


def test_a_view_of_a_nested_tensor_has_a_cotangent(backend):
    graph = graph_of(
        "input x: float32[3, 2, 4] layout(nested) grad\ny = torch.select(x, 2, 1)\nrun backward()"
    )
    assert backend.run(graph).outcome in (Outcome.VALID, Outcome.INVALID)  # And no bug of ours.
