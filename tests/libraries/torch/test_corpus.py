from pathlib import Path

import pytest

from neuri.graph import read_graph
from neuri.graph.outcome import VALID
from neuri.libraries.registry import library
from tests.libraries.torch.agreement import assert_script_agrees

SEEDS = sorted((Path(__file__).parents[3] / "corpus" / "torch").glob("*.graph"))
each_seed = pytest.mark.parametrize("path", SEEDS, ids=lambda path: path.stem)


def test_the_classic_architectures_are_there():
    classics = {"lenet", "residual", "dense", "inception", "depthwise", "transformer", "embedding"}
    assert classics <= {path.stem for path in SEEDS}


@each_seed
def test_seed_is_allowed_valid_and_finite(backend, path):
    graph = read_graph(path)
    assert library("torch").refusal(graph) is None
    assert 5 <= len(graph) <= 20
    result, execution = backend.execute(graph.program())
    assert result == VALID
    assert graph.with_types(backend.observed_types()).text() == graph.text()
    gradients = [each.grad for each in execution.values if each.is_leaf and each.requires_grad]
    assert all(tensor.isfinite().all() for tensor in [*execution.results, *gradients])


@each_seed
def test_seed_and_its_script_agree(backend, path, tmp_path):
    assert_script_agrees(backend, read_graph(path).program(), tmp_path)
