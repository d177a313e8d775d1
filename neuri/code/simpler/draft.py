"""A program with code, and the simpler programs that an edit of its syntax tree gives."""

import ast
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from neuri.code import trees
from neuri.code.simpler import names
from neuri.code.simpler.probes import Seen, Span, span
from neuri.code.trees import Edit
from neuri.graph.program import Program, Source
from neuri.graph.sources import with_sources

TRIPS = "range(3)"  # The plainest thing to loop over.

_MOST_ROUNDS = 12  # Of mending. Each follows one more link of a chain of definitions.
_COMPOUND = (ast.For, ast.While, ast.If, ast.With, ast.Try, ast.Match, *trees.SCOPES)
_SIZES = {ast.Name: 2, ast.Constant: 1, ast.arg: 1, ast.Pass: 0, ast.Expr: 1, ast.AugAssign: 12}
# These are the plainest of their kind, so they count for less.
_PLAIN_OPERATORS = (ast.Add, ast.Mult, ast.Sub)


def size(tree: ast.AST) -> int:
    """Every edit must lower this, so that reduction ends."""

    def of(node: ast.AST) -> int:
        if isinstance(node, ast.BinOp | ast.AugAssign) and not isinstance(
            node.op, _PLAIN_OPERATORS
        ):
            return _SIZES.get(type(node), 3) + 1
        extra = isinstance(node, ast.GeneratorExp) + 8 * isinstance(node, ast.While)
        return 8 + extra if isinstance(node, _COMPOUND) else _SIZES.get(type(node), 3)

    return sum(map(of, trees.walk(tree)))


class Draft:
    def __init__(self, program: Program, seen: Mapping[Span, Seen]) -> None:
        self.program = program
        self.tree = ast.parse(program.code)
        self.nodes = trees.walk(self.tree)
        self.parents = trees.parents(self.tree)
        self.forward = trees.method(self.tree, "forward")
        self._seen = seen
        self._defined, self._read = names.defined(self.nodes), names.read(self.nodes)
        self._size = size(self.tree)
        self._new_inputs: dict[str, Source] = {}

    def seen(self, node: ast.AST) -> Seen | None:
        if isinstance(node, ast.Constant):
            return Seen(type(node.value).__name__)
        return self._seen.get(span(node)) if isinstance(node, ast.expr) else None

    def programs(self, edit: Edit) -> Iterator[Program]:
        """With stand-ins for what the edit leaves undefined, and then without what reads that."""
        tree = trees.edited(self.tree, edit)
        lost = names.undefined(tree, self._defined)
        for gently in (True, False) if lost else (True,):
            if program := self._finished(self._mended(tree, lost, gently)):
                yield program

    def programs_without(self, nodes: list[ast.AST]) -> Iterator[Program]:
        """The same, with these nodes taken to be undefined. A compound one leaves its body."""
        for gently in True, False:
            if program := self._finished(self._mended(self.tree, nodes, gently)):
                yield program

    def programs_with(self, statement: str, nodes: list[ast.AST]) -> Iterator[Program]:
        """Without the nodes, and with a statement before each that held one. It may be larger."""
        holders: set[ast.AST] = set()
        for node in nodes:
            while not isinstance(node, ast.stmt):
                node = self.parents[node]
            holders.add(node)
        [added] = ast.parse(statement).body
        tree = trees.edited(self.tree, {x: [added, trees.edited(x, {})] for x in holders})  # type: ignore[list-item]
        places = {(type(each), span(each)) for each in nodes}
        lost = [each for each in trees.walk(tree) if (type(each), span(each)) in places]
        if program := self._finished(self._mended(tree, lost, gently=True), math.inf):
            yield program

    def stand_ins(self, node: ast.AST, lost: Iterable[ast.AST] = ()) -> Iterator[ast.expr]:
        """For an expression: its literal, its operands of the same kind, and tensors like it."""
        if (seen := self.seen(node)) is None or isinstance(node, ast.Constant):
            return
        if seen.literal:
            yield trees.expression(seen.literal)
        lost = set(lost)
        operands = [x for x in self._operands(node, seen) if lost.isdisjoint(trees.walk(x))]
        yield from sorted(operands, key=lambda each: not self._has_type_of(each, seen))
        if seen.source and not operands:
            yield from self._origins(node, seen)

    def has_like_stand_in(self, node: ast.AST) -> bool:
        """Whether one of them is a tensor of the same shape and dtype."""
        seen = self.seen(node)
        return bool(seen and any(self._has_type_of(each, seen) for each in self.stand_ins(node)))

    def new_input(self, node: ast.AST, is_moved: bool = False) -> ast.Name | None:
        """A new argument of `forward`, with the values of an expression in it, or moved there."""
        seen, forward = self.seen(node), self.forward
        if not (seen and seen.source and forward):
            return None
        if not (is_moved or forward.lineno < span(node)[0] <= (forward.end_lineno or 0)):
            return None
        known = (name for name, source in self._new_inputs.items() if source == seen.source)
        name = next(known, None) or self.fresh_name("x", self._new_inputs)
        self._new_inputs[name] = seen.source
        return trees.load(name)

    def fresh_name(self, prefix: str, taken: Iterable[str] = ()) -> str:
        used = self._defined.union(taken)
        return next(f"{prefix}{n}" for n in range(len(used) + 1) if f"{prefix}{n}" not in used)

    def _operands(self, node: ast.AST, seen: Seen) -> Iterator[ast.expr]:
        for child in trees.children(node):
            own = self.seen(child)
            if own and own.kind == seen.kind and isinstance(child, ast.expr):
                yield child
            elif not isinstance(child, ast.Lambda):
                yield from self._operands(child, seen)

    def _has_type_of(self, node: ast.AST, seen: Seen) -> bool:
        own = self.seen(node)
        return bool(own and own.source and seen.source and own.source.type == seen.source.type)

    def _origins(self, node: ast.AST, seen: Seen) -> Iterator[ast.expr]:
        """The tensor that a variable was computed from, or else another in the same function."""
        line, key = span(node)[0], names.key(node)
        found = [
            each
            for assigned in reversed(self._assignments if isinstance(node, ast.Name) else [])
            if assigned.lineno < line and names.key(assigned.targets[0]) == key
            for each in trees.walk(assigned.value)
        ]
        for function in self._functions:
            if function.lineno <= line <= (function.end_lineno or 0):
                found += [each for each in trees.within(function) if span(each)[0] <= line]
        others = (each for each in found if isinstance(each, ast.Name) and each.id != key)
        yield from islice((each for each in others if self._has_type_of(each, seen)), 1)

    @cached_property
    def _assignments(self) -> list[ast.Assign]:
        return [each for each in self.nodes if isinstance(each, ast.Assign)]

    @cached_property
    def _functions(self) -> list[ast.FunctionDef]:
        """Inner ones first."""
        return [each for each in reversed(self.nodes) if isinstance(each, ast.FunctionDef)]

    def _mended(self, tree: ast.Module, lost: list[ast.AST], gently: bool) -> ast.Module:
        for _ in range(_MOST_ROUNDS):
            if lost:
                parents = trees.parents(tree)
                edit: Edit = dict(self._mend(each, lost, parents, gently) for each in lost)
            elif not (edit := names.unused(tree, self._read)):
                break
            tree = trees.edited(tree, edit)
            lost = names.undefined(tree, self._defined)
        return tree

    def _mend(
        self, node: ast.AST, lost: list[ast.AST], parents: dict[ast.AST, ast.AST], gently: bool
    ) -> tuple[ast.AST, ast.AST | list[ast.stmt] | None]:
        """Replaces or drops the innermost thing round the node that can be."""
        if isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Try):
            return node, [*node.body, *getattr(node, "finalbody", ())]
        while not isinstance(node, ast.stmt):
            if gently and (other := next(self.stand_ins(node, lost), None) or self.new_input(node)):
                return node, other
            parent = parents[node]
            if gently and getattr(parent, "iter", None) is node:
                return node, trees.expression(TRIPS)
            if isinstance(parent, trees.DISPLAYS) and node not in getattr(parent, "keys", ()):
                break
            node = parent
        return node, None

    def _finished(self, tree: ast.Module, growth: float = 0) -> Program | None:
        """With a source for each new input, and none for a weight that it no longer makes."""
        forward, nodes = trees.method(tree, "forward"), trees.walk(tree)
        if forward is None:
            return None
        used = {each.id for each in nodes if isinstance(each, ast.Name)}
        added = {name: source for name, source in self._new_inputs.items() if name in used}
        forward.args.args += map(ast.arg, added)
        if size(tree) >= self._size + growth:
            return None
        numbers = list(filter(None, map(trees.weight_number, nodes)))
        made = sorted({each.value for each in numbers}, key=repr)
        sources = list(enumerate(self.program.sources))
        weights = [at for at, each in sources if each.role == "weight"]
        kept = [at for at, each in sources if each.role == "input"]
        kept += [weights[number] for number in made]  # type: ignore[index]
        for each in numbers:
            each.value = made.index(each.value)
        return with_sources(self.program, kept, added.values())._replace(code=ast.unparse(tree))

    def without_inputs(self) -> Iterator[Program]:
        """Without all the inputs that `forward` does not read, and then without each."""
        sources, forward = self.program.sources, self.forward
        inputs = [at for at, each in enumerate(sources) if each.role == "input"]
        if forward is None or len(forward.args.args) != len(inputs) + 1:
            return
        read = names.read(trees.walk(forward))
        pairs = zip(forward.args.args[1:], inputs, strict=True)
        idle = {argument: at for argument, at in pairs if argument.arg not in read}
        for group in [list(idle), *([each] for each in idle)] if idle else []:
            kept = [at for at in range(len(sources)) if at not in map(idle.get, group)]
            code = ast.unparse(trees.edited(self.tree, dict.fromkeys(group)))
            yield with_sources(self.program, kept)._replace(code=code)
