"""How generated code is written for PyTorch."""

from neuri.code.templates import Dialect
from neuri.libraries.torch.adapter.lifting import as_code

DIALECT = Dialect(
    "torch",
    "neuri.libraries.torch.subjects",
    "dynamo",
    as_code,
    gradient_stage="aot_eager",
    with_gradients=frozenset({"autograd"}),
    without_gradients=frozenset({"writes"}),
    circumstances=(("training", {"training": False}), ("_hook", {"hook": "forward"})),
)
