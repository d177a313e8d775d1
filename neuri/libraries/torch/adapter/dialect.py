"""How generated code is written for PyTorch."""

from neuri.code.templates import Dialect
from neuri.libraries.torch.adapter.lifting import as_code

# Dynamo cannot trace these. Within a loop or `try`, it then leaves the whole frame to Python.
_UNTRACED = r"""
    SimpleNamespace | nullcontext | ExitStack | copy\.(deep)?copy | \.rotate | heapq | default=
    | length_hint | shuffle | \.sample | most_common | with_replacement | reversed\(.dict
    | \b(list|int|str|tuple)\.\w+\( | _[it]\.fromkeys | list_[it]\.__(add|r?mul)__
    | super\(\)\.level | \(int,\ \$dict | \((int|float)\): | del\ x | scalar_tensor | result_type
    | autograd\.grad | full_backward | retain_grad | is_inference_mode | sdpa_kernel
    | \.data\ =\ \$t
"""
# Dynamo 2.13 is wrong on each of these nearly every time, which hides a program's other faults.
_OFTEN_WRONG = r"""
    | (raise\ StopIteration|next\(iter\(\(\)\)\))\nlist | (any|all)\(iter_i | (min|max)\(.*key=rank
    | def\ change.*\n.*move_to_end | register_hook.*\n\ +i\d+\ \+= | unsqueeze_
    | self\.window\d | self\.cache\d+\.move_to_end
"""

DIALECT = Dialect(
    "torch",
    "neuri.libraries.torch.subjects",
    "dynamo",
    as_code,
    seldom=f"(?x){_UNTRACED}{_OFTEN_WRONG}",
    gradient_stage="aot_eager",
    with_gradients=frozenset({"autograd"}),
    without_gradients=frozenset({"writes"}),
    circumstances=(("training", {"training": False}), ("_hook", {"hook": "forward"})),
)
