"""The private names of PyTorch's compiler that we use, and what is left out where one is missing.

They move between releases, and between nightly builds. Each `Feature` lists the names that it
needs. A build that lacks one is tested without that feature, and `notices` says so.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import Any
from unittest import mock

import torch

from neuri.errors import UnusableTarget
from neuri.libraries.torch.inductor.settings import SETTINGS, settings_of

_INDUCTOR = "torch._inductor.config"
_CODE_CACHE = "torch._inductor.codecache"
_features: list["Feature"] = []
_pinned: dict[str, Any] = {}


def find(name: str) -> Any:
    """The object with this dotted name, for code whose feature is `available`."""
    owner, _, attribute = name.rpartition(".")
    return getattr(_owner(owner), attribute)


def assign(name: str, value: Any) -> None:
    owner, _, attribute = name.rpartition(".")
    setattr(_owner(owner), attribute, _pinned.get(name, value))


@contextmanager
def pinned(values: Mapping[str, Any]) -> Iterator[None]:
    """Gives settings these values, whatever a variant or a shortcut would `assign`."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(replaced(name, value))
        stack.enter_context(mock.patch.dict(_pinned, values))
        yield


@contextmanager
def replaced(name: str, value: Any) -> Iterator[None]:
    original = find(name)
    assign(name, value)
    try:
        yield
    finally:
        assign(name, original)


@cache
def _owner(name: str) -> Any:
    return pkgutil.resolve_name(name)


def _exists(name: str) -> bool:
    try:
        find(name)
    except (ImportError, AttributeError):
        return False
    return True


def require(name: str) -> Any:
    """The object with this dotted name, without which no compile can be judged."""
    if not _exists(name):
        raise UnusableTarget(
            f"torch {torch.__version__} has no {name}, which neuri needs to test torch.compile"
        )
    return find(name)


class Feature:
    """Something that campaigns can do without."""

    def __init__(self, purpose: str, *names: str) -> None:
        self.purpose = purpose  # It completes "going on without ...".
        self._names = names
        _features.append(self)

    @cached_property
    def missing(self) -> list[str]:
        return [name for name in self._names if not _exists(name)]

    @property
    def available(self) -> bool:
        return not self.missing


class Settings(Feature):
    """Values for entries of PyTorch's config modules, by dotted name."""

    def __init__(self, purpose: str, values: Mapping[str, Any]) -> None:
        super().__init__(purpose, *values)
        self._values = values

    def apply(self) -> None:
        """Changes nothing unless it is `available`."""
        for name, value in self._values.items() if self.available else ():
            assign(name, value)

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as stack:
            for name in self._values if self.available else ():
                stack.callback(assign, name, find(name))
            self.apply()
            yield


@cache
def variant(name: str) -> Settings:
    values = {f"{_INDUCTOR}.{key}": value for key, value in settings_of(name).items()}
    return Settings(f"the variant {name}", values)


COUNTERS = "torch._dynamo.utils.counters"
FRESH_CACHE = "torch._inductor.utils.fresh_cache"
RESET = "torch._dynamo.reset"
STOP_AT_BREAKS = "torch._dynamo.error_on_graph_break"
GRAPH_BREAK = "torch._dynamo.exc.Unsupported"

# For every compile.
ONE_PROCESS = Settings("compiling in one process", {f"{_INDUCTOR}.compile_threads": 1})
# Inductor's check of the CPU's vector instructions is a six-second build. If it would fail, so does
# a real build.
NO_ISA_CHECK = Settings("skipping the check of the CPU", {f"{_INDUCTOR}.cpp.vec_isa_ok": True})
HEADER_FOLDER = f"{_CODE_CACHE}._HEADER_DIR"
HEADER_LOCK_FOLDER = f"{_CODE_CACHE}._HEADER_LOCK_DIR"
DEFAULT_CACHE = "torch._inductor.runtime.cache_dir_utils.default_cache_dir"
OWN_HEADERS = Feature(
    "keeping precompiled headers in neuri's cache", HEADER_FOLDER, HEADER_LOCK_FOLDER, DEFAULT_CACHE
)
TIME_GUARDS = "torch._dynamo.guards.profile_guard_manager"
GUARD_TIMING = Feature("skipping the timing of guards", TIME_GUARDS)
LOG_SETTINGS = "torch._dynamo.utils._scrubbed_inductor_config_for_logging"
SETTINGS_LOG = Feature("skipping the log of Inductor's settings", LOG_SETTINGS)
COMPILE_FRAME = "torch._dynamo.convert_frame._compile"
FRAME_HOOK = Feature("compiling without the frame hook", COMPILE_FRAME)
FAKE_TRACEBACK = "torch._subclasses.fake_tensor.traceback"
FAKE_STACKS = Feature("skipping the stacks of fake modes", FAKE_TRACEBACK)
CALLERS_STACK = "torch._dynamo.exc._extract_stack_with_positions"
LOG_STACKS = Feature("skipping the caller's stack in Dynamo's logs", CALLERS_STACK)
UNSET = "torch.utils._config_module._UNSET_SENTINEL"
CONFIGS = [f"torch.{each}.config._config" for each in ("_dynamo", "_functorch", "_inductor")]
CONFIGS.append("torch.fx.experimental._config._config")
CONFIG_ENTRIES = Feature("reading settings directly", UNSET, *CONFIGS)
RESET_PHILOX = "torch._decomp.decompositions_for_rng.PhiloxState.reset"
MODES_OFF = "torch._C._DisableTorchDispatch"
PHILOX = Feature(
    "skipping the fake state of Philox",
    RESET_PHILOX,
    MODES_OFF,
    "torch._functorch.config.functionalize_rng_ops",
)

# For a campaign's batches.
# Then a compiled model draws eager mode's random numbers, and randomness needs no excuse.
EAGER_RANDOM = Settings("drawing as eager mode does", {f"{_INDUCTOR}.fallback_random": True})
# For a model that is compiled only once. Keying and saving its graph would be wasted.
NO_GRAPH_CACHES = Settings(
    "turning off the caches of compiled graphs",
    {f"{_INDUCTOR}.fx_graph_cache": False, "torch._functorch.config.enable_autograd_cache": False},
)
CACHE_TAG = "torch.compiler.config.cache_key_tag"
OWN_CACHES = Feature("using the caches of compiled graphs when a model recompiles", CACHE_TAG)
EARLY_BACKWARD = Settings(
    "building backward kernels with the forward ones",
    {"torch._functorch.config.force_non_lazy_backward_lowering": True},
)
DTYPE_HANDLER = "torch._inductor.dtype_propagation.DtypePropagationOpsHandler"
DTYPE_TABLES = Feature("filling the tables of dtypes only once", DTYPE_HANDLER)
ASYNC_COMPILE = "torch._inductor.async_compile.AsyncCompile"
LIBRARY_CACHE = f"{_CODE_CACHE}.CppCodeCache"
BINDINGS_CACHE = f"{_CODE_CACHE}.CppPythonBindingsCodeCache"
BUILD_ERROR = "torch._inductor.exc.CppCompileError"
KERNEL_BATCHES = Feature(
    "building kernels in batches",
    f"{ASYNC_COMPILE}.cpp_pybinding",
    f"{LIBRARY_CACHE}.load",
    f"{BINDINGS_CACHE}.cpp_compile_command_flags",
    f"{BINDINGS_CACHE}.load_pybinding",
    BUILD_ERROR,
)
UNOPTIMISED = Settings(
    "building kernels unoptimised", {f"{_INDUCTOR}.aot_inductor.compile_wrapper_opt_level": "O0"}
)
NO_LINE_TABLES = Settings(
    "building kernels without line tables", {f"{_INDUCTOR}.aot_inductor.enable_line_tables": False}
)

# For the search.
PATTERN_ENTRY = "torch._inductor.pattern_matcher.PatternEntry"
DECOMPOSITION_TABLE = "torch._inductor.decomposition.select_decomp_table"
DECOMPOSITIONS = Feature("trying decompositions in eager mode", DECOMPOSITION_TABLE)
VARIANTS = {name: variant(name) for name in SETTINGS}

# For the relations of eager mode. Their scripts spell these names out.
DEFINITION_TABLE = "torch._decomp.decomposition_table"
DEFINITIONS = Feature(
    "comparing operators with their definitions",
    DEFINITION_TABLE,
    "torch._prims.context.torch_to_refs_map",
    "torch._subclasses.FakeTensorMode",
    "torch._C._SetExcludeDispatchKeyGuard",
)

# For triage.
BISECTOR = "torch._inductor.compiler_bisector.CompilerBisector"
PASS_OBSERVER = "torch.fx.passes.graph_transform_observer.GraphTransformObserver"
SWITCHES = Feature(
    "switching parts of the compiler off to tell faults apart",
    PATTERN_ENTRY,
    f"{BISECTOR}.disable_subsystem",
    f"{PASS_OBSERVER}.apply_gm_pass",
    f"{PASS_OBSERVER}.apply_graph_pass",
)


def pinned_setting(key: str, otherwise: Any) -> Any:
    return _pinned.get(f"{_INDUCTOR}.{key}", otherwise)


def graphs_compiled() -> int:
    """How many graphs Dynamo has given to a backend since its counters were cleared."""
    return int(require(COUNTERS)["stats"]["unique_graphs"])


def notices() -> list[str]:
    """One sentence for each feature that this build of PyTorch is tested without."""
    return [
        f"going on without {each.purpose}: torch {torch.__version__} has no {each.missing[0]}"
        for each in _features
        if each.missing
    ]
