"""Keywords of common operators that the shipped rules seldom or never give another value.

The rules come from PyTorch's own samples, so its tests seldom meet these either.
"""

import re
from collections.abc import Iterator
from random import Random

from neuri.graph.program import Argument, DType, Name, Program, Ref

_FORMATS = {4: "torch.channels_last", 5: "torch.channels_last_3d"}


def with_rare_keywords(program: Program, random: Random) -> Program:
    """For a program of one call. Each keyword that suits the call is added half the time."""
    [node] = program.nodes
    if node.layer or not program.sources or "out" in node.kwargs:
        return program
    added = {
        key: random.choice(values)
        for key, place, values in _keywords(program)
        if key not in node.kwargs and len(node.args) <= place and random.random() < 0.5
    }
    if not added:
        return program
    node = node._replace(kwargs=node.kwargs | added, outputs=(None,) * len(node.outputs))
    return program._replace(nodes=(node,))


def _keywords(program: Program) -> Iterator[tuple[str, int, list[Argument]]]:
    """Each with the number of arguments that come before it, and its values."""
    [node], (dtype, shape) = program.nodes, program.sources[0].type
    name, options = re.sub(r"\dd$", "", node.api.rpartition(".")[2]), node.kwargs
    if name.endswith("_like") or name == "clone":
        yield "memory_format", 3, [Name(_FORMATS.get(len(shape), "torch.contiguous_format"))]
    match name:
        case "diagonal" if "linalg" in node.api and len(shape) > 2:
            yield "dim1", 1, [0, -3]
        case "norm" | "vector_norm" if "float" in dtype:
            yield "dtype", 4, [DType("float64")]
        case "nan_to_num":
            yield "posinf", 2, [3.0, -2.0]
            yield "neginf", 3, [-5.0, 4.0]
        case "avg_pool":
            yield "ceil_mode", 4, [True]
            yield "count_include_pad", 5, [False]
        case "cosine_similarity":
            yield "eps", 3, [0.5, 2.0]
        case "interpolate":
            if options.get("scale_factor"):
                yield "recompute_scale_factor", 5, [True]
            if options.get("mode") in ("bilinear", "bicubic") and dtype in ("float32", "float64"):
                yield "antialias", 6, [True]
        case "smooth_l1_loss":
            yield "reduction", 4, ["sum", "none"]
            yield "beta", 5, [0.0, 0.5, 2.0]
        case "l1_loss" | "mse_loss" if options.get("reduction") in ("sum", "none"):
            if all(each.type.shape == shape for each in program.sources):
                yield "weight", 5, [Ref(0)]
        case "scaled_dot_product_attention" if len(shape) > 3:
            yield "scale", 6, [0.25, -0.5, 1.0]
            yield "enable_gqa", 7, [True]
        case "std" | "var" | "std_mean" | "var_mean" if "unbiased" not in options:
            if not any(isinstance(each, bool) for each in node.args):
                yield "correction", 2, [0, 2, 0.5, -1]
