"""Programs that make a compiler's symbolic shapes and scalars work hard."""

from random import Random

from neuri._core import MUTATORS, Mutator, Rules
from neuri.code import sizes
from neuri.code.arithmetic import Arithmetic, Term
from neuri.fuzz.sources.base import Candidate, Candidates, Context, Parent, Source
from neuri.fuzz.sources.common_apis import CommonApis
from neuri.fuzz.sources.python import Python
from neuri.graph import Graph
from neuri.graph.program import Name, Program
from neuri.graph.uses import arguments_of, renumbered, tensor_types
from neuri.libraries.common.library import Library
from neuri.libraries.common.recipes import with_shape
from neuri.rules.propagation import resized, retyped, with_numbers
from neuri.stages.target import Target

_ARITHMETIC_SHARE = 0.5
# A lowering meets symbols only at the last stage, so this share of symbolic arguments goes there.
_LOWERED_SHARE = 0.5
_MOST_NODES = 4  # Each node makes a symbolic compile slower.
_MOST_ELEMENTS = 20_000
_CALLS = 7  # So many are drawn, and the first three that the rules accept are kept.
_CROP = MUTATORS.index("crop")
_UNCHECKABLE = frozenset({"uninitialised", "random", "unordered", "sign"})


class SymbolicSizes(Source):
    origins = ("size_arithmetic", "symbolic_arguments")
    aims_at_faults = True
    stage = "aot_eager"
    variant = "dynamic"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._apis = CommonApis(context.catalogue)

    @classmethod
    def suits(cls, library: Library, target: Target) -> bool:
        return bool(library.size_dialect) and Python.suits(library, target)

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed:
            self._apis.note_seed(parent.graph)

    def candidates(self, random: Random) -> Candidates:
        dialect, mutator = self.context.library.size_dialect, self.context.mutator(random)
        while dialect:
            if random.random() < _ARITHMETIC_SHARE or not self.context.catalogue.has_rules:
                yield Candidate(Graph(sizes.program(dialect, random)), "size_arithmetic", True)
            else:
                tries = (self._with_symbols(dialect, mutator, random) for _ in range(20))
                yield next(filter(None, tries), None)

    def _with_symbols(
        self, dialect: sizes.SizeDialect, mutator: Mutator, random: Random
    ) -> Candidate | None:
        corpus, rules = self.context.corpus, self.context.catalogue.rules
        if corpus and random.random() < 0.3:
            graph, lineage, _ = random.choice(corpus)
            if len(graph) > _MOST_NODES and (piece := mutator.mutate(graph, _CROP, graph)):
                graph = piece[0]
        elif instance := self._apis.instance(random):
            graph, lineage = instance, "rule"
        else:
            return None
        if not 0 < len(graph) <= _MOST_NODES or graph.elements > _MOST_ELEMENTS:
            return None
        # The chooser and the oracle learn such things from a graph's nodes, and code has none.
        for api in graph.apis:
            if _UNCHECKABLE & {*rules.traits(api)} or not self.context.backend.is_documented(api):
                return None
        program = with_symbols(graph.program(), dialect, rules, random)
        if program is None:
            return None
        child = Parent(graph, lineage).child(Graph(program), "symbolic_arguments", True)
        return child._replace(stage="") if random.random() < _LOWERED_SHARE else child


def with_symbols(
    program: Program, dialect: sizes.SizeDialect, rules: Rules, random: Random
) -> Program | None:
    """As code in which some arguments are computed from the inputs, and that has several calls.

    Its first call does what the program's does.
    """
    is_plain = all(not (s.layout or s.storage or s.tensor or s.changes) for s in program.sources)
    if program.modes or not is_plain or not (typed := retyped(rules, program)):
        return None
    places = _numeric_arguments(typed, random)[: random.choice((1, 2, 2, 3))]
    if not places:
        return None
    inputs = sizes.Inputs(dialect, _CALLS, random)
    calls = [typed, *(_with_other_extents(typed, rules, random) for _ in range(_CALLS - 1))]
    for index, source in enumerate(typed.sources):
        inputs.add(source, [call.sources[index].type.shape for call in calls])
    terms: dict[tuple[int, int], Term] = {}
    for node, place in places:
        values = [arguments_of(call.nodes[node])[place] for call in calls]
        if term := _term_for(values, inputs, dialect, random):
            terms[node, place] = term

    def is_valid(number: int) -> bool:
        values = {place: term.values[number] for place, term in terms.items()}
        call = _with_values(typed._replace(sources=calls[number].sources), values)
        accepted = retyped(rules, call)
        return accepted is not None and Graph(accepted).elements <= _MOST_ELEMENTS

    valid = list(filter(is_valid, range(_CALLS)))[:3]
    called = inputs.calls("forward" if typed.plan[0].name == "forward" else "backward", valid)
    if not terms or valid[:1] != [0] or not any(step.kwargs for step in called.plan):
        return None
    spelt = _with_values(typed, {place: Name(term.text) for place, term in terms.items()})
    before, added = len(typed.sources), len(inputs.sources) - len(typed.sources)
    numbers = {old: old + added * (old >= before) for old in range(len(tensor_types(typed)))}
    nodes = tuple(renumbered(node, numbers) for node in spelt.nodes)
    returns = tuple(numbers[each] for each in typed.returns)
    return dialect.as_code(called._replace(nodes=nodes, returns=returns))


def _numeric_arguments(program: Program, random: Random) -> list[tuple[int, int]]:
    """Nodes and places in random order, but with the small numbers, which may be axes, later."""
    keys = {
        (index, place): random.random() + 0.5 * (type(value) is int and value < 2)
        for index, node in enumerate(program.nodes)
        for place, value in enumerate(arguments_of(node._replace(layer=None)))
        if type(value) in (int, float) and abs(value) < 1000
    }
    return sorted(keys, key=keys.__getitem__)


def _with_other_extents(program: Program, rules: Rules, random: Random) -> Program:
    """With some of the inputs' extents larger, since smaller ones might leave an index outside."""
    inputs = {i: each.type.shape for i, each in enumerate(program.sources) if each.role == "input"}
    extents = sorted({n for shape in inputs.values() for n in shape if n > 1})
    other = {n: random.choice((n + 1, n + 2, n + 3, 2 * n, n + 9)) for n in extents}
    for share in (0.8, 0.4):
        chosen = {n: other[n] for n in extents if random.random() < share}
        shapes = {i: each.type.shape for i, each in enumerate(program.sources)}
        shapes |= {i: tuple(chosen.get(n, n) for n in shape) for i, shape in inputs.items()}
        if found := resized(rules, program, shapes, random):
            sources = tuple(map(with_shape, program.sources, found[0]))
            return program._replace(sources=sources, nodes=found[1])
    return program


def _term_for(
    values: list[int | float], inputs: sizes.Inputs, dialect: sizes.SizeDialect, random: Random
) -> Term | None:
    """`values` has what the argument must be in each call, where the extents decide that."""
    first, is_bound = values[0], len(set(values)) > 1
    following = [atom for atom in inputs.atoms if list(atom.values) == values]
    if following and type(first) is int and (is_bound or random.random() < 0.5):
        return random.choice(following)
    if is_bound:
        return inputs.add_scalar(values)
    if inputs.atoms and random.random() < 0.55:
        arithmetic = Arithmetic(inputs.atoms, random, dialect.operations)
        return arithmetic.starting_at(first, random.choice((0, 1, 1, 2)))
    near = [first + 1, first + 2, first - 1, first * 2, -first]
    if type(first) is float:
        near = [first / 2, first * 1.5, first * 2, -first, first + 0.25, 0.0, 1.0]
    return inputs.add_scalar(sizes.varying(first, near, _CALLS, random), random.random() < 0.15)


def _with_values(program: Program, values: dict[tuple[int, int], object]) -> Program:
    return program._replace(
        nodes=tuple(
            with_numbers(
                node, {place: value for (at, place), value in values.items() if at == index}
            )
            for index, node in enumerate(program.nodes)
        )
    )
