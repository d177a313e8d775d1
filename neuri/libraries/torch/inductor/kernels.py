"""Builds the C++ kernels of many Inductor compiles in one run of the C++ compiler.

Left alone, Inductor runs the compiler once for each kernel, and most of that second goes to
loading headers. Here each model is still compiled on its own, so that its errors and its coverage
are its own, but its kernels are only collected. Calling one that is not built raises `Unbuilt`;
the caller then builds all that have been collected, and calls the model again.

Most are built without optimisation, which is over twice as quick. Triage confirms what that finds
with Inductor's own settings.
"""

import ctypes
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, ClassVar
from unittest import mock

from neuri.libraries.torch.inductor import compat

_HEADER = "torch/csrc/inductor/cpp_prefix.h"
# The default linker takes a third of a second to read libtorch's symbols, and gold a tenth.
_LINKING = ("-fuse-ld=gold",) if shutil.which("ld.gold") else ()
_OPENING = re.compile(rf'\s*#include <{_HEADER}>\s*extern "C"\s+(?=void\s+kernel\()')
_PREAMBLE = f"""#include <{_HEADER}>
extern "C" const char* call(void (*entry)(const int64_t*), const int64_t* arguments) {{
  static std::string error;
  try {{
    entry(arguments);
    return nullptr;
  }} catch (const std::exception& thrown) {{
    error = thrown.what();
    return error.c_str();
  }}
}}
"""
_KERNEL = """namespace batched_{number} {{
{source}
extern "C" void entry_{number}(const int64_t* a) {{ kernel({arguments}); }}
}}
"""


class Unbuilt(BaseException):
    """Not an Exception, so that nothing between the kernel and us catches it."""


@cache
def _libraries() -> Any:
    """Inductor's builder of shared libraries, with the flags and the header of its kernels."""
    base: Any = compat.find(compat.LIBRARY_CACHE)

    class Libraries(base):
        cache: ClassVar[dict[str, Any]] = {}
        cpp_compile_command_flags = compat.find(compat.BINDINGS_CACHE).cpp_compile_command_flags

        @classmethod
        def _get_uncompiled_header(cls, device: str) -> str:
            return _HEADER

    return Libraries


class _Kernel:
    def __init__(self, types: Sequence[str], source: str) -> None:
        self.types, self.source = types, source
        self.function: Callable[..., None] | None = None
        self.error: Exception | None = None

    def __call__(self, *arguments: Any) -> None:
        if self.error:
            raise self.error
        if self.function is None:
            raise Unbuilt
        self.function(*arguments)

    def text(self, number: int) -> str:
        arguments = ", ".join(f"({each})a[{i}]" for i, each in enumerate(self.types))
        source = _OPENING.sub("", self.source, count=1)
        return _KERNEL.format(number=number, source=source, arguments=arguments)

    def bind(self, library: Any, number: int) -> None:
        entry = getattr(library, f"entry_{number}")
        library.call.restype = ctypes.c_char_p

        def function(*arguments: Any) -> None:
            pairs = zip(self.types, arguments, strict=True)
            words = [each.data_ptr() if "*" in kind else each for kind, each in pairs]
            if error := library.call(entry, (ctypes.c_int64 * len(words))(*words)):
                raise RuntimeError(error.decode(errors="replace"))

        self.function = function

    def build_alone(self) -> None:
        """As Inductor would, so that an error is one that a user gets too."""
        try:
            self.function = compat.find(compat.BINDINGS_CACHE).load_pybinding(
                self.types, self.source
            )
        except (compat.find(compat.BUILD_ERROR), ImportError) as error:
            self.error = error


@lru_cache(maxsize=1024)
def _kernel(types: tuple[str, ...], source: str, optimised: bool) -> _Kernel:
    """A built kernel stays loaded, and a reduction meets the same ones again and again."""
    return _Kernel(types, source)


class KernelBatch:
    def __init__(self, optimised: bool = False) -> None:
        self._optimised = optimised
        self._kernels: dict[str, _Kernel] = {}

    @contextmanager
    def collecting(self) -> Iterator[None]:
        builder = compat.find(compat.ASYNC_COMPILE)
        build_now = builder.cpp_pybinding

        def collect(compiler: Any, types: Sequence[str], source: str) -> Any:
            words = all(each.endswith(("*", "int64_t")) for each in types)
            if not (words and _OPENING.match(source)):
                return build_now(compiler, types, source)
            kernel = _kernel(tuple(types), source, self._optimised)
            if source not in self._kernels:
                kernel.error = None  # The machine may have been the cause.
            return self._kernels.setdefault(source, kernel)

        with mock.patch.object(builder, "cpp_pybinding", collect):
            yield

    def build(self) -> None:
        _build(_unbuilt(self._kernels.values()), self._optimised)


def _unbuilt(kernels: Iterable[_Kernel]) -> list[_Kernel]:
    return [each for each in kernels if not (each.function or each.error)]


def _build(kernels: list[_Kernel], optimised: bool) -> None:
    if not kernels:
        return
    source = _PREAMBLE + "".join(each.text(number) for number, each in enumerate(kernels))
    try:
        if optimised:
            library = _libraries().load(source)
        else:
            with compat.UNOPTIMISED.applied(), compat.NO_LINE_TABLES.applied():
                # An empty `optimized_code` asks for the optimisation level of wrappers.
                library = _libraries().load(source, extra_flags=_LINKING, optimized_code="")
    except (compat.find(compat.BUILD_ERROR), OSError) as error:
        _split(kernels, str(error), optimised)
    else:
        for number, kernel in enumerate(kernels):
            kernel.bind(library, number)
    finally:
        _libraries().cache.clear()


def _split(kernels: list[_Kernel], complaint: str, optimised: bool) -> None:
    # Warnings name kernels too, so only the function named last before an error is to blame.
    blamed = {
        int(named[-1])
        for passage in complaint.split("error:")[:-1]
        if (named := re.findall(r"batched_(\d+)::", passage))
    }
    if blamed or len(kernels) == 1:
        for number in blamed or {0}:
            kernels[number].build_alone()
        _build(_unbuilt(kernels), optimised)
    else:
        _build(kernels[::2], optimised)
        _build(kernels[1::2], optimised)
