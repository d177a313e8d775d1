"""What a graph's code may name of PyTorch, besides the allow-listed operators."""

from collections.abc import Callable, Collection

from neuri.code.words import Vocabulary, words
from neuri.libraries.common import dtypes
from neuri.libraries.common.carried import defined_names

_FUNCTIONAL, _METHOD = "torch.nn.functional.", "torch.Tensor."

_IMPORTS = {
    "np": "import numpy as np",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
}
_PATHS = (
    words(
        """Tensor Size dtype tensor as_tensor scalar_tensor is_tensor is_grad_enabled finfo iinfo
        no_grad enable_grad set_grad_enabled inference_mode autocast manual_seed result_type
        promote_types broadcast_shapes sym_int sym_float sym_max sym_min sym_not sym_ite sym_sqrt
        _check _check_is_size cond while_loop pi inf nan autograd.Function autograd.grad
        utils.checkpoint.checkpoint func.functional_call func.grad func.vmap func.vjp func.jvp vmap
        _dynamo.graph_break compiler.disable is_autocast_enabled _foreach_add _foreach_add_
        _foreach_mul _foreach_neg _assert from_numpy is_inference_mode_enabled
        compiler.nested_compile_region compiler.assume_constant_result _dynamo.nonstrict_trace
        profiler.record_function nn.attention.sdpa_kernel nn.attention.SDPBackend.MATH
        nn.LazyLinear ops.aten.add.Tensor ops.aten.sub func.grad_and_value func.jacrev func.jacfwd
        func.hessian""",
        "torch.{}",
    )
    | words("dual_level make_dual unpack_dual", "torch.autograd.forward_ad.{}")
    | words(
        "Module Parameter Buffer Sequential ModuleList ModuleDict ParameterList ParameterDict",
        "torch.nn.{}",
    )
    | words(
        "tree_map tree_map_only tree_leaves tree_flatten tree_unflatten", "torch.utils._pytree.{}"
    )
    | words(
        """float32 float64 int64 full ones abs negative floor sign rint flip flipud copy
        maximum minimum add subtract where clip roll cumsum sort stack prod sum argmax""",
        "np.{}",
    )
    | {f"torch.{name}" for name in dtypes.NAMES}
)
_ATTRIBUTES = words(
    # Of tensors and dtypes.
    """shape ndim dtype dim size numel stride storage_offset element_size is_contiguous is_leaf
    is_floating_point is_complex grad_fn item tolist requires_grad_ retain_grad register_hook
    backward itemsize eps tiny min max bits nelement cpu numpy astype """
    # Of modules and their hooks.
    """train eval parameters named_parameters buffers named_buffers children named_children modules
    named_modules add_module register_buffer register_parameter register_forward_hook
    register_forward_pre_hook register_full_backward_hook register_full_backward_pre_hook zero_grad
    in_features out_features """
    # Of custom autograd functions.
    """apply save_for_backward saved_tensors needs_input_grad mark_dirty mark_non_differentiable
    set_materialize_grads"""
)
_SETTABLE = words("grad requires_grad training running_mean running_var momentum p negative_slope")
_SCRIPT_NAMES = words(
    """example_inputs run model inputs outputs results expected actual exact compiled converted
    double array share_weights numpy Path faulthandler"""
)
_CARRIED = ("helpers", "modes", "control", "outline", "placement", "between_calls")


def vocabulary(
    apis: Collection[str], constants: Collection[str], string_refusal: Callable[[str], str | None]
) -> Vocabulary:
    methods = {each.removeprefix(_METHOD) for each in apis if each.startswith(_METHOD)}
    short = {f"F.{each.removeprefix(_FUNCTIONAL)}" for each in apis if each.startswith(_FUNCTIONAL)}
    # A script loads a custom operator's library only for the nodes that call it.
    own = {each for each in apis if not each.startswith("torch.ops.") or ".aten." in each}
    return Vocabulary(
        _IMPORTS,
        frozenset({*_PATHS, *constants, *own, *short}),
        _ATTRIBUTES | {each for each in methods if not each.startswith("_")},
        _SETTABLE,
        _SCRIPT_NAMES.union(*(defined_names(f"{__package__}.{name}") for name in _CARRIED)),
        string_refusal,
    )
