"""The stages of `torch.compile`: Dynamo, AOTAutograd, Inductor, and other packages' backends."""

import importlib.util
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from neuri.graph.program import Program, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.common import plugins
from neuri.libraries.common.boundaries import FAMILIES
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.inductor import workarounds
from neuri.libraries.torch.inductor.settings import (
    EAGER_RANDOM,
    OWN_FLAGS,
    OWN_RANDOM,
    SETTINGS,
    setting_names,
    settings_of,
)
from neuri.libraries.torch.stages.base import Features, TorchExecutor, TorchStage
from neuri.stages.observation import Run
from neuri.stages.stage import Job, Parts, Script, Switch
from neuri.stages.target import Target, Tuning

_VARIANTS = ("default", "dynamic")
# Symbolic shapes can take minutes to simplify, where most graphs take under a second.
_PATIENCE = 8
_SPLITS_OR_JOINS = r"^(split|chunk|unbind|cat|concat|stack|einsum)"
_DRAWS = r"(?i)rand|dropout|bernoulli|^(normal|uniform|exponential)_?$|rrelu|gumbel"
_MULTIPLIES_MATRICES = r"(?i)^((add)?mm|matmul|__matmul__|linear)$"


class Compile(TorchStage):
    """`torch.compile` with one of the backends that it knows by name."""

    takes_transforms = takes_scripts = True
    script_imports: tuple[str, ...] = ("torch._inductor.compile_fx",)
    translators: tuple[str, ...] = (
        "torch._decomp",
        "torch._refs",
        "torch._inductor.decomposition",
        "torch._inductor.lowering",
    )
    warm_variants: tuple[str, ...] = _VARIANTS

    def __init__(self, name: str, backend: str) -> None:
        super().__init__(name)
        self._backend = backend

    @property
    def described(self) -> str:
        return f'`backend="{self._backend}"`'

    def backend(self) -> Any:
        return self._backend

    def backend_option(self) -> str:
        """The same for a script."""
        return f', backend="{self._backend}"'

    def suits(self, features: Features, variant: str) -> bool:
        return variant != "dynamic" or features.has_free_axes

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        return self.run_batch(executor, [job])[0]

    def run_batch(self, executor: TorchExecutor, jobs: Sequence[Job]) -> list[Run]:
        return executor.compiler.run(jobs, self._compile, self.errors)

    def watch_combinations(self) -> Callable[[], Iterator[str]]:
        from neuri.libraries.torch.combinations import hooks

        hooks.watch_dynamo()
        return hooks.take

    def without(self, part: str | None) -> AbstractContextManager[Parts]:
        from neuri.libraries.torch.inductor import switches

        return switches.without(part)

    def _compile(self, job: Job, model: Any, **own: Any) -> Callable[..., Any]:
        """`own` has a script's keywords. Only Inductor knows `mode` and `options`."""
        import torch

        known = own.keys() - (() if self.backend() == "inductor" else ("mode", "options"))
        options = _options(job.case.program, job.variant) | {key: own[key] for key in known}
        return torch.compile(model, backend=self.backend(), **options)  # type: ignore[no-any-return]

    def script(self, program: Program, variant: str) -> Script:
        options = "".join(f", {key}={value}" for key, value in _options(program, variant).items())
        settings = [
            f"torch._inductor.config.{name} = {_spelt(value)}"
            for name, value in (EAGER_RANDOM | settings_of(variant)).items()
        ]
        compiling = f"compiled = torch.compile(Model(){self.backend_option()}{options})"
        return Script([compiling, *settings, "actual = run(compiled)"])


def _options(program: Program | None, variant: str) -> dict[str, bool]:
    options = {"dynamic": True} if variant == "dynamic" else {}
    if program and program.modes:  # Otherwise Dynamo leaves a data-dependent shape to Python.
        options["fullgraph"] = True
    return options


def _spelt(setting: object) -> str:
    if not isinstance(setting, dict):
        return repr(setting)
    return "\n".join(["{", *(f"    {name!r}: {each!r}," for name, each in setting.items()), "}"])


class Inductor(Compile):
    # The other variants have little to load, and `parallel` would start threads.
    warm_variants = (*_VARIANTS, "freezing")
    remainder = "code generation"

    def switches(self, mending: Collection[str]) -> list[Switch]:
        return workarounds.switches(mending)

    def settings(self, variant: str) -> list[str]:
        return setting_names(variant)

    def backend_option(self) -> str:
        return ""  # It is the default.

    def watch_combinations(self) -> Callable[[], Iterator[str]]:
        from neuri.libraries.torch.combinations import hooks

        hooks.watch_inductor()
        return super().watch_combinations()

    def notices(self) -> list[str]:
        from neuri.libraries.torch.inductor import compat

        return compat.notices()

    def warm_up(self, executor: TorchExecutor) -> Sequence[Run]:
        executor.compiler.prove_toolchain()  # Batches need less of the machine than triage will.
        return super().warm_up(executor)

    def suits(self, features: Features, variant: str) -> bool:
        from neuri.libraries.torch.inductor import compat

        if variant in compat.VARIANTS and not compat.VARIANTS[variant].available:
            return False
        match variant:
            case "freezing":
                return features.has_state and features.can_freeze
            case "max-autotune":
                return _applies_a_matrix(features) and self.suits(features, "freezing")
            case "split-cat":
                return features.calls(_SPLITS_OR_JOINS)
            case "parallel":
                return features.has_free_axes
            case "own-random":
                return features.calls(_DRAWS)
            case "planned":  # It pools the buffers between kernels, in inference.
                return not features.case.backward and len(features.names) > 2
        return super().suits(features, variant)


def _applies_a_matrix(features: Features) -> bool:
    """The C++ templates take a product whose last operand is a weight, of at most 32 bits."""
    if (program := features.case.nodes) is None:
        return features.calls(_MULTIPLIES_MATRICES)
    matrices = {
        index
        for index, each in enumerate(program.sources)
        if each.role == "weight" and len(each.type.shape) == 2
    }
    return any(
        (node.layer or not matrices.isdisjoint(inputs_of(node)[1:]))
        and all(each is None or _fills_a_template(each) for each in node.outputs)
        for node in program.nodes
        if re.search(_MULTIPLIES_MATRICES, node.api.rpartition(".")[2])
    )


def _fills_a_template(product: TensorType) -> bool:
    return product.dtype in ("float32", "bfloat16", "float16") and math.prod(product.shape) > 1


class _EagerDecompositions(TorchStage):
    """Eager mode with Inductor's decompositions. It is only a prefilter, so it has no script."""

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        from neuri.libraries.torch.inductor.decomposing import Decomposing

        return executor.observe(job.case, Setup(context=Decomposing))


class _Added(Compile):
    """A backend that another package adds. That is imported only when the stage runs."""

    def __init__(self, entry: EntryPoint) -> None:
        super().__init__(entry.name, entry.value)
        self._entry = entry
        # In the script's order, since its package may have to be imported first.
        self.script_imports = (entry.module, *Compile.script_imports)
        self.translators = ()

    def backend(self) -> Any:
        return plugins.load(self._entry, Callable, f"torch.{self.name}")

    def backend_option(self) -> str:
        return f", backend={self._entry.module}.{self._entry.attr}"

    def python_folders(self) -> list[Path]:
        """Those of the backend's package. A lone module has none."""
        top = plugins.package_of(self._entry)
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        return [Path(each) for each in spec.submodule_search_locations or ()] if spec else []

    def warm_up(self, executor: TorchExecutor) -> Sequence[Run]:
        self.backend()  # It is not run: it may lack the sample's operators, or start threads.
        return AOT_EAGER.warm_up(executor)  # Most backends build on it.

    def run_batch(self, executor: TorchExecutor, jobs: Sequence[Job]) -> list[Run]:
        # Calls out of turn, and kernels that are built late, might upset another's backend.
        return executor.compiler.run(jobs, self._compile, self.errors, batches=False)

    def script(self, program: Program, variant: str) -> Script:
        return super().script(program, variant)._replace(imports=[f"import {self._entry.module}"])


DYNAMO = Compile("dynamo", "eager")
AOT_EAGER = Compile("aot_eager", "aot_eager")
DECOMPOSITIONS = Compile("decompositions", "aot_eager_decomp_partition")
INDUCTOR = Inductor("inductor", "inductor")

AOT_EAGER_TARGET = Target(
    "torch.aot_eager",
    (DYNAMO, AOT_EAGER),
    _VARIANTS,
    tuning=Tuning(
        weight=12,
        patience=_PATIENCE,
        usual_seconds=0.1,
        batch_size=64,
        costly=frozenset({"dynamic"}),
        pack_nodes=8,  # Larger graphs save no more than the packs that fail cost.
        joined_nodes=8,
        value_families=(*FAMILIES,),
        early_variants=frozenset(_VARIANTS),
    ),
)
INDUCTOR_TARGET = Target(
    "torch.inductor",
    (DYNAMO, AOT_EAGER, DECOMPOSITIONS, INDUCTOR),
    (*_VARIANTS, *SETTINGS, OWN_FLAGS),
    # A batch takes half a minute. This leaves room for building Inductor's headers, and for the
    # rare graph whose symbolic shapes take a minute to simplify.
    time_limit=240,
    tuning=Tuning(
        weight=48,
        patience=_PATIENCE,
        usual_seconds=0.3,
        batch_size=96,  # It gets no packs, since those that fail use up the saving.
        reduction_batch=12,
        value_families=(*FAMILIES,),
        costly=frozenset({"dynamic", OWN_FLAGS}),
        only_quick=frozenset({OWN_FLAGS}),
        early_variants=frozenset(_VARIANTS),
        early_share=0.4,
        preferred=frozenset({"freezing", "split-cat", "max-autotune", OWN_RANDOM}),
        rate_limits={"max-autotune": 2000},
        prefilter=_EagerDecompositions("decomposing"),
    ),
)


def added_target(name: str, entry: EntryPoint) -> Target:
    """For the group `neuri.targets`."""
    tuning = Tuning(
        weight=20,
        patience=_PATIENCE,
        batch_size=64,
        costly=frozenset({"dynamic"}),
        has_limits=True,
        pack_nodes=8,
        joined_nodes=8,
        value_families=(*FAMILIES,),
    )
    stages = DYNAMO, _Added(entry)
    return Target(name, stages, _VARIANTS, 240, tuning, builds_on=AOT_EAGER_TARGET.name)
