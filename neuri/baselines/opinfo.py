"""The OpInfo baseline: what PyTorch's own operator samples cover.

Every sample of every `op_db` entry runs in float32, forward and backward, and then forward in each
of 11 other dtypes that the operator supports. It uses one thread, as a worker does.

    neuri cover --library torch -- python -m neuri.baselines.opinfo [OPERATOR...]
"""

import argparse
import json
import warnings
from collections import Counter
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

OTHER_DTYPES = (
    *(torch.float64, torch.float16, torch.bfloat16, torch.complex64, torch.complex128),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
)


def run_samples(operator: Any, dtype: Any, backward: bool, counts: Counter[str]) -> None:
    try:
        # `sample_inputs` gives the same samples, but reseeds and inspects the stack for test
        # reports, which takes several times as long as running them.
        for sample in operator.sample_inputs_func(operator, "cpu", dtype, backward):
            counts["tests"] += 1
            try:
                result = operator(sample.input, *sample.args, **sample.kwargs)
                if backward:
                    counts["backward_passes"] += _backward(sample.output_process_fn_grad(result))
            except Exception:
                counts["failed_tests"] += 1
    except Exception:
        counts["failed_sample_lists"] += 1


def _backward(result: Any) -> bool:
    tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
    outputs = [tensor.to_dense() for tensor in tensors if tensor.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [torch.randn_like(output) for output in outputs])
    return bool(outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs PyTorch's OpInfo samples.")
    parser.add_argument("names", nargs="*", metavar="OPERATOR", help="all, if none is named")
    names = set(parser.parse_args().names)
    if unknown := names - {operator.name for operator in op_db}:
        parser.error(f"op_db has no {', '.join(sorted(unknown))}")
    operators = [operator for operator in op_db if not names or operator.name in names]

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    counts = Counter(tests=0, backward_passes=0, failed_tests=0, failed_sample_lists=0)
    for dtype in (torch.float32, *OTHER_DTYPES):
        for operator in operators:
            if operator.supports_dtype(dtype, "cpu"):
                backward = dtype == torch.float32 and operator.supports_autograd
                run_samples(operator, dtype, backward, counts)
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
