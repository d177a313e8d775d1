"""What the engine needs from a library."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from neuri._core import Rules
from neuri.code.sizes import SizeDialect
from neuri.code.templates import Dialect
from neuri.errors import UserError
from neuri.gpu import Gpus, gpus_for
from neuri.gpu.builds import require_cuda
from neuri.graph import Graph
from neuri.graph.outcome import Result
from neuri.graph.program import Idioms, LayerSpace, Node, Program, Source, TensorType
from neuri.libraries.common import plugins
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.overrides import Overrides, Setting
from neuri.libraries.common.regions import Region
from neuri.libraries.common.tracing import Catalogue
from neuri.process.installed import package_version
from neuri.stages.stage import Claim, Stage
from neuri.stages.target import Target


class AliasPrograms(Protocol):
    """Builds programs of views and writes. Each method gives None if its attempt fails."""

    def generate(self, random: Random) -> Program | None: ...

    def mutate(self, program: Program, random: Random) -> Program | None:
        """For a program that `generate` or `mutate` gave."""

    def add_to(self, program: Program, random: Random) -> Program | None:
        """Any graph of nodes, with some views, writes and sharing. It may no longer be valid."""


class Backend(Protocol):
    """A library, imported. Only fork servers and their workers hold one."""

    def preload(self) -> None:
        """Imports what operators import on first use, so that not every fork has to."""

    def lacks(self, api: str) -> bool:
        """Whether the installed version has no such API, as when it is older than the rules."""
        return False

    def is_documented(self, api: str) -> bool:
        """An undocumented API leaves checks to its callers, so a call that runs may be invalid."""

    def has_defined_results(self, api: str) -> bool:
        """Whether relations hold for every call of the API that runs."""
        return self.is_documented(api)

    def tensor(self, source: Source) -> Any:
        """A fresh tensor with the source's values, strides and gradient flag."""

    def sources(self, program: Program) -> list[Any]:
        """A fresh tensor for each of its sources. They share what their labels say."""
        return [self.tensor(source) for source in program.sources]

    def alias_programs(self) -> AliasPrograms | None:
        """None for a library whose tensors never change."""
        return None

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        """Runs one node, with `values[i]` for `Ref(i)`, and lists the tensors that it returns.

        The library's exceptions pass through.
        """

    def describe(self, tensor: Any) -> TensorType | None:
        """None for a tensor whose type a graph cannot state."""

    def classify(self, error: BaseException) -> Result:
        """Whether an exception of the library is a refusal, a declared limit or a fault."""

    def run(self, graph: Graph) -> Result:
        """Runs the graph's plan eagerly. Errors of our own are raised, never returned."""

    def observed_types(self) -> list[list[TensorType | None]]:
        """What each node returned in the last valid `run`."""

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        """Runs a Python model file, and gives a graph that computes the same, with any caveats.

        Arrays go into `folder`. Raises UserError if the model fails or no graph can express it.
        """


class Draft(NamedTuple):
    graph: Graph
    fires: bool | None  # Whether it makes its pattern fire, where that can be seen.


class PatternTable(Protocol):
    """What a compiler rewrites."""

    target: str

    def names(self) -> list[str]: ...

    def draft(self, number: int) -> Draft | None:
        """A graph that should match the pattern `names()[number]`, if one can be found."""


class Tracker(NamedTuple):
    """Where a library's faults are filed, and the headings of the form there."""

    url: str = ""
    description: str = "Describe the bug"
    script: str = "To reproduce"  # Empty if the script belongs to the description.
    logs: str = "Error logs"
    environment: str = ""  # The command whose output it asks for.
    label: str = ""  # For what a fuzzer found.


class Library(Protocol):
    """What is known of a library without importing it. Derive from it for the defaults."""

    name: str
    install_command: str
    idioms: Idioms
    dialect: Dialect | None = (
        None  # How to generate code for it, if a compiler of its reads Python.
    )
    model_imports: tuple[str, ...] = ()  # A Python model that imports one of these is for it.
    everyday: Path | None = None  # A file that lists operators for `is_everyday`.
    tracker: Tracker = Tracker()
    # The relations of its eager target that compute a result anew, and so give third opinions.
    other_kernels: tuple[str, ...] = ()
    graph_break: str = ""  # The statement with which code asks a compiler to stop tracing there.
    saved_formats: str = ""  # What `is_saved_model` accepts, as in "a SavedModel folder".
    has_short_scripts: bool = False  # Its stages heed `Claim.short`.
    has_toolchain: bool = False  # A target builds its kernels with the machine's C++ compiler.
    # The targets and the GPUs that `set_up_for` was given.
    used: Sequence[str] = ()
    gpus: Gpus | None = None
    overrides: Overrides = MappingProxyType({})  # Its executors and reproducers apply them.
    abbreviations: Mapping[str, str] = MappingProxyType({})  # For its modules, in lower case.
    # Whether its stages give combinations. Their sites have the numbers that a GPU's kernels have,
    # so no build of a library may give both.
    has_combinations: bool = False
    # The CPU time of one eager call on small tensors, roughly. Where that is a millisecond or more,
    # it is spent in Python, and the fast loop records the arcs of `python_folders` too.
    call_seconds: float = 5e-5
    # The traits that `Executor.audit` follows element by element. For the others, a wrong result
    # is excused if the graph has such an operator anywhere.
    audited_traits: frozenset[str] = frozenset()
    size_dialect: SizeDialect | None = None  # How its code computes with extents and scalars.

    def __init__(self, used: Sequence[str] = (), gpus: Gpus | None = None) -> None:
        """Coverage includes the files that the stages of the `used` targets add."""
        self.used, self.gpus = used, gpus

    def own_targets(self) -> Sequence[Target]:
        """Installed or not. The eager target comes first."""
        return ()

    def plugin_groups(self) -> plugins.Groups:
        """The groups of entry points through which other packages add targets to it."""
        return {plugins.STAGES: plugins.declared_target}

    @cached_property
    def _offer(self) -> plugins.Offer:
        return plugins.offer(self.name, self.own_targets(), self.plugin_groups())

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        """Those that can be tested here. The eager target comes first."""
        usable = self._offer.targets
        return {name: self.on_gpu(each) for name, each in usable.items()} if self.gpus else usable

    @property
    def eager(self) -> str:
        """The name of its eager target."""
        return next(iter(self.targets))

    @property
    def missing_targets(self) -> Mapping[str, str]:
        """Those left out of `targets`, each with a sentence that says why."""
        return {name: why for name, why in self._offer.problems.items() if name not in self.targets}

    def set_up_for(self, targets: Sequence[str], device: str) -> "Library":
        """The library as a run of these targets (if none, all) on the device uses it.

        Raises UserError if there can be no such run.
        """
        if gpus := gpus_for(device):
            require_cuda(self.cuda_package())
        for name in targets:
            if name in self._offer.problems:
                raise UserError(self._offer.problems[name])
        return type(self)(targets or list(self.targets), gpus)

    def settings(self) -> list[Setting]:
        """Those of its compilers that `--set` takes."""
        return []

    def overriding(self, given: Overrides) -> "Library":
        """The library with these values of its `settings`, in place of any that it has."""
        library = copy.copy(self)
        library.overrides = given
        return library

    def with_overrides_in(self, script: str) -> str:
        """A reproducer, with statements that apply its `overrides`."""
        return script

    def cuda_package(self) -> str:
        """The package that must be a CUDA build for it to use a GPU."""
        return self.name

    def on_gpu(self, target: Target) -> Target:
        """The target as it is with `--device cuda`. See `Target.on_gpu`."""
        return target

    def native_files(self) -> list[Path]:
        """The shared objects whose coverage guides a campaign."""
        own = self.own_native_files()
        added = (path for stage in self._used_stages() for path in stage.native_files())
        # A stage's sites alone would hide that the library's are missing.
        return list(dict.fromkeys([*own, *added])) if own else []

    def python_folders(self) -> list[Path]:
        """The packages whose Python arcs guide a campaign."""
        added = (path for stage in self._used_stages() for path in stage.python_folders())
        return list(dict.fromkeys([*self.own_python_folders(), *added]))

    def _used_stages(self) -> list[Stage]:
        used = (target for name, target in self.targets.items() if name in self.used)
        return [stage for target in used for stage in target.stages]

    def layer_space(self) -> LayerSpace | None:
        """What COMET's measures count as possible. None leaves that to the rules."""
        return None

    def custom_apis(self) -> frozenset[str]:
        """The operators of watched files, to which a campaign gives half of its proposals."""
        return frozenset()

    def sample_calls(self, api: str) -> Iterable[Graph]:
        """Guesses at calls of a custom operator. The library must have been loaded."""
        return ()

    def pattern_table(self, rules: Rules) -> PatternTable | None:
        """Imports the library, as `load` does."""
        return None

    def fusable_chain(self, random: Random) -> Program | None:
        """Operators that its compilers fuse into loops, on tensors of realistic sizes."""
        return None

    def with_rare_keywords(self, program: Program, random: Random) -> Program:
        """A program of one call, perhaps with valid keywords that the rules do not know."""
        return program

    def with_a_number(self, program: Program, random: Random) -> Program:
        """The program itself, or one with a Python number as an operand. That may not run."""
        return program

    def catalogue(self) -> Catalogue:
        """What `neuri infer` needs to learn the library's rules."""
        raise UserError(f"{self.name} does not support rule inference")

    def is_saved_model(self, path: Path) -> bool:
        """Whether the file or folder is a model in one of the library's own formats."""
        return False

    def version(self) -> str | None:
        """None if it is not installed."""
        return package_version(self.name)

    def own_native_files(self) -> list[Path]:
        """The shared objects that all its targets run."""
        return []

    def own_python_folders(self) -> list[Path]:
        """The packages that are watched for all its targets, such as those of its compilers."""
        return []

    def apis(self) -> Collection[str]:
        """The allow-list."""
        return ()

    def allows(self, api: str) -> bool:
        return api in self.apis()

    def region_of(self, place: str) -> Region | None:
        """What suits a change to `file` or `file:Class.function`, if that is in its source."""
        return None

    def public_names(self, name: str) -> list[str]:
        """Operators of other names through which graphs reach one that its source names."""
        return []

    def plain_spelling(self, api: str) -> str:
        """The function that an alias, a method or an in-place form stands for."""
        return api

    def is_alias(self, api: str) -> bool:
        """Whether it is a mere synonym, as `torch.multiply` is of `torch.mul`."""
        name = api.rpartition(".")[2]
        return not (name.endswith("_") or self.plain_spelling(api).endswith(f".{name}"))

    def refusal(self, graph: Graph) -> str | None:
        """Why the graph may not run: an API, constant or recipe that is not allow-listed."""

    def is_private(self, api: str) -> bool:
        """Whether the API trusts its callers. A crash on invalid arguments is then no fault."""
        return False

    def is_everyday(self, api: str) -> bool:
        """Whether ordinary models use its operator. A fault that needs another ranks lower."""
        if self.everyday is None or api in self.custom_apis():
            return True
        return self.family(api) is not None or self.operator(api) in _words_of(self.everyday)

    def can_compare(self, graph: Graph) -> bool:
        """Whether the oracle can tell rounding from wrong in it. Only relations get the others."""
        return True

    def script(self, graph: Graph) -> str:
        """A script that needs only the library, and does what `Backend.run` does."""

    def prove_toolchain(self, cache: Path) -> str:
        """If it `has_toolchain`, builds and runs a trivial kernel. Raises UserError on failure."""
        raise TypeError(f"{self.name} has no toolchain")

    def executor(self, cache: Path) -> Executor:
        """Imports the library. All that it caches goes under `cache`, and stays bounded."""

    def environment(self, cache: Path) -> dict[str, str]:
        """Environment variables that make a reproducer use `cache`, and change nothing else."""
        return {}

    def operator(self, api: str) -> str:
        """One name for the function, method, in-place and layer spellings of an operator."""

    def family(self, api: str) -> str | None:
        """For an API that is in most graphs and seldom a cause, its group, such as `write`.

        The group `plumbing` is for those that only reshape, copy or make constants.
        """
        return None

    def series(self, api: str) -> str | None:
        """For operators that the library makes from one template, such as `_foreach_*`, its name.

        A shared word is not enough: `index_add` and `index_fill` have no code in common.
        """
        return None

    def construct(self, spelling: str) -> str | None:
        """Its name for a path or an attribute in code: see `neuri.code.constructs.Namer`."""
        return None

    def writes_in_place(self, api: str) -> bool:
        """Whether it writes into its first operand."""
        return False

    def is_view(self, api: str) -> bool:
        """Whether it is a common operator whose results may share its first operand's storage."""
        return False

    def plainest_alike(self, node: Node) -> Node | None:
        """For a view or a write in place, the plainest other one of the same tensor."""
        return None

    def stand_ins(self, node: Node) -> Iterable[Node]:
        """Commoner operators and plainer spellings to try in the node's place, boldest first."""
        return ()

    def reproducer(self, graph: Graph, claim: Claim) -> str:
        """A script that needs only the library, and exits non-zero while the claim holds."""
        stage = claim.pipeline.stage if claim.pipeline else self.targets[self.eager].stages[0]
        script = stage.reproducer(graph.program(), claim, self.gpus.device if self.gpus else None)
        return self.with_overrides_in(script) if self.overrides and claim.pipeline else script

    def load(self) -> Backend:
        """Imports the library, set to one thread, without starting a thread pool."""


@cache
def _words_of(file: Path) -> frozenset[str]:
    lines = file.read_text().splitlines()
    return frozenset(word for line in lines for word in line.partition("#")[0].split())


def no_native_files(library: Library) -> str:
    """Why there is no native coverage of a library whose `native_files` is empty."""
    return (
        f"the shared objects of {library.name} are neither beside its Python files nor in "
        "site-packages. Name them with --watch."
    )
