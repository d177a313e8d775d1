"""What suits a change to each part of PyTorch, and the public names of its internal operators."""

import re

from neuri.libraries.common.regions import Region

_INDUCTOR, _EAGER = ("torch.inductor",), ("torch.eager",)
_PYTHON = ("python",)
_WRITES = ("aliases", "hazard")
_SIZES = ("size_arithmetic", "rescale", "calls")
_LOOPS = ("fused_loops", "rescale", "parameters", "pairs", "hazard")
_PATTERNS = ("near_miss", "pairs", "hazard")

# The first pattern that is found in `file:Class.function` decides.
_REGIONS = {
    r"_sympy/|symbolic_shapes|sym_node|sizevars": Region(_INDUCTOR, "", _SIZES, "dynamic"),
    r"_dynamo/(guards|source|pgo)": Region(_INDUCTOR, "dynamo", (*_PYTHON, "calls")),
    r"_dynamo/.*SymNode": Region(_INDUCTOR, "dynamo", (*_PYTHON, *_SIZES), "dynamic"),
    r"_dynamo/": Region(_INDUCTOR, "dynamo", _PYTHON),
    r"_functorch/partitioners": Region(_INDUCTOR, "decompositions", ("generate", "rescale")),
    r"_functorch/_?aot|functional_tensor": Region(_INDUCTOR, "aot_eager", (*_WRITES, "calls")),
    r"_inductor/decomposition": Region(_INDUCTOR, "decompositions", ("parameters", "hazard")),
    r"_decomp/|_refs/|_prims": Region(
        (*_INDUCTOR, *_EAGER), "decompositions", ("parameters", "hazard")
    ),
    r"_inductor/.*(freezing|mkldnn|binary_folding)": Region(_INDUCTOR, "", _PATTERNS, "freezing"),
    r"_inductor/.*split_cat": Region(_INDUCTOR, "", _PATTERNS, "split-cat"),
    r"_inductor/.*memory_planning": Region(_INDUCTOR, "", _LOOPS, "planned"),
    r"_inductor/.*(reinplace|mutat|alias|noop|no_op)": Region(_INDUCTOR, "", _WRITES),
    r"_inductor/(fx_passes|pattern_matcher|constant_folding)": Region(_INDUCTOR, "", _PATTERNS),
    r"_inductor/lowering": Region(_INDUCTOR, "", ("parameters", "hazard")),
    r"_inductor/": Region(_INDUCTOR, "", (*_LOOPS, "aliases")),
    r"torch/(fx|_subclasses|_functorch|_higher_order_ops|_meta_reg)": Region(_INDUCTOR),
    r"torch/_?export/": Region(("torch.export",)),
    r"torch/onnx/": Region(("torch.onnx",)),
    r"torch/(csrc/)?jit/": Region(("torch.script",)),
    r"(^|/)(aten|c10|torch)/": Region(_EAGER),
}
# Operators that graphs reach under another name.
_CALLERS = {
    r"upsample": ("interpolate", "Upsample"),
    r"convolution": ("conv", "conv_transpose"),
    r"pad": ("pad",),
    r"index_put|slice_scatter|select_scatter": ("__setitem__",),
    r"^(_unsafe_)?(slice|select|index)$": ("__getitem__",),
    r"^(add)?mm$|^bmm$": ("linear", "matmul"),
    r"convert_element_type|to_copy|to_dtype": ("to",),
    r"nll_loss|log_softmax": ("cross_entropy",),
    r"scaled_dot_product|sfdp": ("scaled_dot_product_attention", "softmax"),
}


def region_of(place: str) -> Region | None:
    return next((each for part, each in _REGIONS.items() if re.search(part, place)), None)


def public_names(name: str) -> list[str]:
    return [each for part, names in _CALLERS.items() if re.search(part, name) for each in names]
