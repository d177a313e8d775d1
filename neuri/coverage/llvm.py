"""Tells LLVM's and MLIR's own internals from the library that embeds them.

TensorFlow and JAX link all of LLVM. One XLA compile passes more sites in it than in XLA, so that
feedback from them would mostly reward new machine code for old operators.
"""

import re
from collections import Counter
from collections.abc import Sequence

from neuri.coverage.elf import Function

# Namespaces inside `mlir` that belong to the embedding library: its dialects and passes.
_DIALECTS = (
    *("TF", "TFDevice", "TFTPU", "TFR", "tfg", "tf_device", "tf_executor", "tf_saved_model"),
    *("tf_type", "tf_quant", "TFL", "lite", "odml", "quant", "quantfork", "dtensor"),
    *("hlo", "mhlo", "chlo", "vhlo", "stablehlo", "stablehlo_ext", "sdy", "mpmd", "tpu"),
)
_NAMESPACES = ("tensorflow", "tsl", "xla", "tflite", "toco", "jax", "torch", "c10", "at")


def _mangled(names: Sequence[str]) -> str:
    return "|".join(f"{len(name)}{name}" for name in names)


# Anywhere in the name, which puts a template with the code that instantiated it. A namespace that
# was spelt out earlier in the name is abbreviated as S_, S0_ and so on.
_OWN = re.compile(
    f"N[KVRO]*(?:{_mangled(_NAMESPACES)})|(?:4mlir|NS[0-9A-Z]*_)(?:{_mangled(_DIALECTS)})".encode()
)
_DECLARED_IN_LLVM = re.compile(rb"_ZZ*N[KVRO]*4(?:llvm|mlir)")


def split_off_llvm(functions: Sequence[Function]) -> tuple[list[Function], list[Function]]:
    """The library's own functions, and LLVM's."""
    # LLVM's sources end in .cpp. Many of their static functions have nothing of it in their names.
    votes: Counter[bytes] = Counter()
    verdicts = [_is_llvm(function) for function in functions]
    for function, verdict in zip(functions, verdicts, strict=True):
        if function.source.endswith(b".cpp"):
            votes[function.source] += {True: 3, None: -1, False: -9}[verdict]
    own: list[Function] = []
    llvm: list[Function] = []
    for function, verdict in zip(functions, verdicts, strict=True):
        is_llvm = votes[function.source] > 0 if verdict is None else verdict
        (llvm if is_llvm else own).append(function)
    return own, llvm


def _is_llvm(function: Function) -> bool | None:
    """None if the name does not tell."""
    name = function.name
    if b"4llvm" not in name and b"4mlir" not in name:
        return None
    if _OWN.search(name):
        return False
    if function.source.endswith(b".cc"):
        # The library's file, but its copy of an inline function may be the one that was linked.
        is_private = b"_GLOBAL__N_" in name or b"$_" in name or name.startswith(b"_ZN4mlirL")
        return not is_private and _DECLARED_IN_LLVM.match(name) is not None
    return True
