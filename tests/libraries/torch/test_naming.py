import pytest

from neuri.graph import Graph
from neuri.libraries.torch.executor.naming import with_keywords


def program(call):
    return Graph.parse(
        f"neuri-graph 1 torch\ninput x: float32[1, 3, 5]\na = torch.{call}"
    ).program()


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("avg_pool1d(x, 2, 2, 0, True)", "avg_pool1d(x, 2, stride=2, padding=0, ceil_mode=True)"),
        ("nn.functional.dropout(x, 0.5, False)", "nn.functional.dropout(x, 0.5, training=False)"),
        ("Tensor.amax(x, 1, True)", "Tensor.amax(x, 1, keepdim=True)"),
        ("transpose(x, 0, 1)", "transpose(x, 0, 1)"),
        ("Tensor.permute(x, 2, 0, 1)", "Tensor.permute(x, 2, 0, 1)"),
    ],
)
def test_flags_and_long_rows_of_numbers_get_their_names(call, named):
    assert with_keywords(program(call)) == program(named)
