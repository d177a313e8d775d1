"""The variants of `torch.inductor` that are entries of `torch._inductor.config`."""

from typing import Any

_BEFORE_AUTOGRAD = """
    normalization_pass remove_split_with_size_one_pass merge_getitem_cat_pass merge_splits_pass
    mutate_cat_pass split_cat_pass unbind_stack_pass split_cat_to_slices_pass
    unbind_cat_to_view_pass split_stack_to_cats_pass unbind_stack_to_slices_pass
    move_reshape_out_of_split_stack_pass einsum_to_pointwise_pass
"""
_AFTER_AUTOGRAD = """
    normalization_aten_pass unbind_stack_aten_pass split_cat_aten_pass select_cat_aten_pass
    move_view_after_cat_aten_pass
"""
# Every other variant draws eager mode's random numbers, so that the two runs agree.
EAGER_RANDOM = {"fallback_random": True}
OWN_RANDOM = "own-random"
# The default settings. But a campaign, which builds its other kernels unoptimised, gives these
# Inductor's own flags.
OWN_FLAGS = "own-flags"
SETTINGS: dict[str, dict[str, Any]] = {
    "freezing": {"freezing": True},
    "split-cat": {
        "pre_grad_fusion_options": {name: {} for name in _BEFORE_AUTOGRAD.split()},
        "post_grad_fusion_options": {name: {} for name in _AFTER_AUTOGRAD.split()},
    },
    # The loops that large tensors get on a machine with several cores.
    "parallel": {"cpp.threads": 2, "cpp.min_chunk_size": 1},
    # Inductor's own generator, as users have it. Only the laws of random results can be checked.
    OWN_RANDOM: {"fallback_random": False},
    "planned": {"memory_planning": True},
    # Only a frozen weight gets the C++ templates for matrix products.
    "max-autotune": {"max_autotune": True, "freezing": True},
}


def settings_of(variant: str) -> dict[str, Any]:
    """The entries of a variant, which may be `narrowed`."""
    whole, is_narrowed, kept = variant.partition(":")
    entries, names = SETTINGS.get(whole, {}), kept.split(",")
    if not is_narrowed:
        return entries
    passes = {
        key: {name: options for name, options in value.items() if name in names}
        for key, value in entries.items()
        if isinstance(value, dict)
    }
    plain = {key: value for key, value in entries.items() if key in names}
    return plain | {key: value for key, value in passes.items() if value}


def setting_names(variant: str) -> list[str]:
    """Each pass that an entry lists counts as one setting."""
    entries = settings_of(variant).items()
    return [name for key, value in entries for name in (value if type(value) is dict else [key])]
