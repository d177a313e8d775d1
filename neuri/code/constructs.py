"""Names the constructs that code uses, such as `nonlocal` or `dict.setdefault`.

Those that survive reduction name a fault. Assignment, sums and products, and the containers that
only carry the results or feed a loop have no name, since nearly all code needs them.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from neuri.code import trees, words
from neuri.code.grammar import dotted

# A library's name for a path such as `F.relu`, or for an attribute such as `.shape`. None if it is
# not the library's, and empty if it has no name.
Namer: TypeAlias = Callable[[str], str | None]

# How much a construct says about a fault. Reduction often cannot remove the scaffolding, such as
# the loop that reads a generator, even though the fault lies elsewhere.
INCIDENTAL, SCAFFOLDING, COMMON, RARE = 0, 1, 2, 4
# Prefixes for a library's common operators: those that compute, and those that only reshape.
ARITHMETIC, RESHAPING = "arithmetic ", "tensor "


def _phrases(text: str) -> frozenset[str]:
    return frozenset(" ".join(each.split()) for each in text.split(","))


_SCAFFOLDING = _phrases(
    """for, if, function, lambda, class, list, dict, unpacking, indexing, slice, attribute, not,
    comparison, negation, len(), float(), int(), bool(), list(), tuple(), dict(), sum(),
    iter(), next(), abs(), isinstance(), list.append, submodule, parameter, buffer, with, raise,
    in-place operator, keyword argument, /"""
)
_COMMON = _phrases(
    """graph break, global, nonlocal, closure, attribute write, item write, generator, try/except,
    try/finally, try/else, extent, comprehension, generator expression, while, break, continue,
    early return, and/or, in, is, del, set, assert, f-string, default argument, starred, decorator,
    inheritance, class attribute, property, //, %, **, @, bitwise operator, pop(), get(),
    dict.items, values(), dict.keys, enumerate(), zip(), min(), max(), str(), set(), getattr(),
    hasattr(), setattr(), in-place write, item()"""
)
_STATEMENTS = {
    ast.For: "for",
    ast.While: "while",
    ast.If: "if",
    ast.IfExp: "if",
    ast.With: "with",
    ast.Match: "match",
    ast.Raise: "raise",
    ast.Assert: "assert",
    ast.Delete: "del",
    ast.Break: "break",
    ast.Continue: "continue",
    ast.Nonlocal: "nonlocal",
    ast.Global: "global",
    ast.Lambda: "lambda",
    ast.Yield: "generator",
    ast.YieldFrom: "yield from",
    ast.NamedExpr: ":=",
    ast.BoolOp: "and/or",
    ast.JoinedStr: "f-string",
    ast.Starred: "starred",
    ast.Slice: "slice",
    ast.AugAssign: "in-place operator",
    ast.GeneratorExp: "generator expression",
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), "comprehension"),
}
_CONTAINERS = {
    **dict.fromkeys((ast.List, ast.ListComp), "list"),
    **dict.fromkeys((ast.Dict, ast.DictComp), "dict"),
    **dict.fromkeys((ast.Set, ast.SetComp), "set"),
}
_OPERATORS: dict[type, str] = {
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Div: "/",
    ast.MatMult: "@",
    ast.Not: "not",
    ast.USub: "negation",
    **dict.fromkeys((ast.In, ast.NotIn), "in"),
    **dict.fromkeys((ast.Is, ast.IsNot), "is"),
    **dict.fromkeys((ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE), "comparison"),
    **dict.fromkeys(
        (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.LShift, ast.RShift), "bitwise operator"
    ),
}
_OWNERS = {
    "list": "append extend insert reverse",
    "dict": "keys items setdefault popitem fromkeys",
    "set": "discard union intersection difference symmetric_difference issubset issuperset",
    "deque": "appendleft extendleft popleft rotate",
    "str": "join upper lower strip startswith endswith",
    "generator": "send throw close",
}
_METHODS = {name: f"{owner}.{name}" for owner, names in _OWNERS.items() for name in names.split()}
_CALLED_BUILTINS = words.BUILTINS | words.READ_BY_NAME | words.WRITE_BY_NAME | {"type"}
_UNNAMED = words.words("super object staticmethod range __init__")


def rarity(construct: str) -> int:
    if construct.startswith(ARITHMETIC):
        return INCIDENTAL
    if construct in _SCAFFOLDING or construct.startswith(RESHAPING):
        return SCAFFOLDING
    return COMMON if construct in _COMMON or construct.endswith("=") else RARE


def constructs(tree: ast.Module, namer: Namer) -> dict[str, list[ast.AST]]:
    """Each construct, with the nodes that use it."""
    finder, found = _Finder(tree, namer), defaultdict(list)
    for node in trees.walk(tree):
        for name in filter(None, finder.names(node)):
            found[name].append(node)
    return dict(found)


class _Finder:
    def __init__(self, tree: ast.Module, namer: Namer) -> None:
        self._namer = namer
        self._parents = trees.parents(tree)
        self._own = set(map(trees.bound_name, self._parents))
        self._forward, self._init = trees.method(tree, "forward"), trees.method(tree, "__init__")
        last = self._forward.body[-1] if self._forward else None
        loops = (x.iter for x in self._parents if isinstance(x, ast.For | ast.comprehension))
        self._carriers = set(_displays([last.value] if isinstance(last, ast.Return) else []))
        self._carriers.update(each for each in loops if isinstance(each, ast.List))

    def names(self, node: ast.AST) -> Iterator[str | None]:
        yield _STATEMENTS.get(type(node))
        yield None if node in self._carriers else _CONTAINERS.get(type(node))
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant()):
                pass
            case ast.BinOp(op=op) | ast.UnaryOp(op) | ast.AugAssign(op=op):
                yield _OPERATORS.get(type(op))
            case ast.Compare(ops=ops):
                yield from (_OPERATORS[type(each)] for each in ops)
            case ast.Try(_, handlers, otherwise, final):
                parts = {"except": handlers, "else": otherwise, "finally": final}
                yield from (f"try/{name}" for name, part in parts.items() if part)
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                yield "loop with else"
            case ast.Return() if not isinstance(self._parents[node], ast.FunctionDef):
                yield "early return"
            case ast.Tuple(ctx=ast.Store()):
                yield "unpacking"
            case ast.Subscript(ctx=context):
                yield "item write" if isinstance(context, ast.Store) else "indexing"
            case ast.FunctionDef() | ast.Lambda():
                yield from self._of_function(node)
            case ast.ClassDef():
                yield from self._of_class(node)
            case ast.keyword():
                yield self._of_keyword(node)
            case ast.Attribute():
                yield self._of_attribute(node)
            case ast.Name(name) if name in _CALLED_BUILTINS - _UNNAMED and name.islower():
                yield name if name == "property" else f"{name}()"

    def _of_function(self, node: ast.FunctionDef | ast.Lambda) -> Iterator[str]:
        if node in (self._forward, self._init):
            return
        if isinstance(node, ast.FunctionDef):
            is_special = node.name in words.SPECIAL_METHODS - _UNNAMED
            yield node.name if is_special else "function"
            if any(dotted(each) in self._own - {None} for each in node.decorator_list):
                yield "decorator"
        if node.args.defaults or any(node.args.kw_defaults):
            yield "default argument"
        if node.args.vararg or node.args.kwarg:
            yield "starred"
        if self._is_closure(node):
            yield "closure"

    def _is_closure(self, function: ast.AST) -> bool:
        inside = trees.walk(function)
        free = {x.id for x in inside if isinstance(x, ast.Name)} - {*map(trees.bound_name, inside)}
        outer = function
        while free and outer in self._parents:
            outer = self._parents[outer]
            is_function = isinstance(outer, ast.FunctionDef | ast.Lambda)
            if is_function and not free.isdisjoint(map(trees.bound_name, trees.within(outer))):
                return True
        return False

    def _of_class(self, node: ast.ClassDef) -> Iterator[str]:
        bases = [dotted(each) or "" for each in node.bases]
        if node.name != "Model":
            yield "submodule" if any(each.endswith("Module") for each in bases) else "class"
        if self._own.intersection(bases) or words.BUILTINS.intersection(bases):
            yield "inheritance"
        if any(isinstance(each, ast.Assign) for each in node.body):
            yield "class attribute"

    def _of_keyword(self, node: ast.keyword) -> str:
        call = self._parents[node]
        callee = call.func if isinstance(call, ast.Call) else call
        is_own = isinstance(callee, ast.Name) and callee.id in self._own
        if node.arg is None or is_own or words.is_own_attribute(node.arg):
            return "keyword argument" if node.arg else "starred"
        return f"{node.arg}="

    def _of_attribute(self, node: ast.Attribute) -> str | None:
        path, parent = dotted(node) or "", self._parents[node]
        root = path.partition(".")[0]
        if root and root not in self._own and root not in words.BUILTINS:
            if isinstance(parent, ast.Attribute):
                return None
            named = self._namer(path)
            return path if named is None else named
        if words.is_own_attribute(node.attr) and not self._is_library_call(node):
            if isinstance(node.ctx, ast.Load):
                return "attribute"
            return None if self._is_in_constructor(node) else "attribute write"
        named = self._namer(f".{node.attr}")
        if node.attr in _METHODS or node.attr in _UNNAMED or named is not None:
            return _METHODS.get(node.attr, named)
        return f"{node.attr}()" if isinstance(parent, ast.Call) else node.attr

    def _is_library_call(self, node: ast.Attribute) -> bool:
        """As that of `x.log2()` or `items.count(1)`, whose names could be the code's own."""
        parent = self._parents[node]
        is_called = isinstance(parent, ast.Call) and parent.func is node
        is_known = node.attr in words.ATTRIBUTES or bool(self._namer(f".{node.attr}"))
        return is_called and is_known and node.attr not in self._own

    def _is_in_constructor(self, node: ast.AST) -> bool:
        while not isinstance(node, ast.FunctionDef | ast.Module):
            node = self._parents[node]
        return getattr(node, "name", "") == "__init__"


def _displays(values: Iterable[ast.AST | None]) -> Iterator[ast.AST]:
    for each in values:
        if isinstance(each, trees.DISPLAYS):
            yield each
            yield from _displays(trees.children(each))
