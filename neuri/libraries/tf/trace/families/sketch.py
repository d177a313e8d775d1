"""A short way to write a template, as the arguments of a call in Python's syntax.

| Written | Means |
|---|---|
| `float[n, 2]` | A tensor, in a dtype that works. `_DTYPES` has the other words |
| `int[n] @ integers(0, m)` | One that needs these values |
| `*x` | The extents `x0, x1, ...`, in each rank that `x=` gives. `prod(*x)` is their product |
| `<a|b>` | One template with `a` and one with `b` |
| `0.5`, `int32` | A float or dtype argument, with a value that works |
| `n + 1` | As an extent or an argument, a new symbol that must have this value |

Operands may be given by position, in the op's own order.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from random import Random

from neuri.libraries.tf.adapter import allowed
from neuri.rules import templates
from neuri.rules.families import Families
from neuri.rules.spec import RuleSpec, evaluate

FAMILIES = Families[RuleSpec](lambda op: allowed.PREFIX + op)

_DTYPES = {
    "float": "float32",
    "double": "float64",
    "complex": "complex64",
    "int": "int32",
    "long": "int64",
    "bits": "uint64",
    "bool": "bool",
}
_STARRED = re.compile(r"\*([a-z])\b")
_CHOICE = re.compile(r"<([^<>]*\|[^<>]*)>")
_NO_EXTentries = re.compile(r"(?<=[a-z])\[\]")
_STARTS = ((2, 3), (2, 3, 4), (1,))  # The values from which each example is sought.
_SEARCH_STEPS = 500


def sketch(
    ops: str,
    arguments: str,
    yields: str,
    where: str | Iterable[str] = (),
    *,
    empty: bool = False,
    only: Sequence[Mapping[str, str]] = (),
    **ranks: Iterable[int],
) -> None:
    """Gives each op templates. `yields` lists shapes, with None for one that values decide.

    Extents are positive unless `empty`. `only` lists the rows to try, by what each dtype becomes.
    """
    conditions = [where] if isinstance(where, str) else list(where)
    groups = {name: list(ranks.get(name, templates.RANKS)) for name in _STARRED.findall(arguments)}

    @FAMILIES.family(ops)
    def rules(api: str) -> Iterator[RuleSpec]:
        for text, sizes in product(_alternatives(arguments), product(*groups.values())):
            expander = _Expander(dict(zip(groups, sizes, strict=True)))
            rule = _Draft(api, expander).rule(text, yields, conditions, empty)
            row = rule.rows[0]
            rows = [row._replace(inputs=tuple(m.get(d, d) for d in row.inputs)) for m in only]
            yield replace(rule, rows=tuple(rows)) if rows else rule


def _alternatives(text: str) -> Iterator[str]:
    parts = _CHOICE.split(text)
    choices = (part.split("|") if index % 2 else [part] for index, part in enumerate(parts))
    return map("".join, product(*choices))


class _Expander(ast.NodeTransformer):
    """Leaves only what the rule format has."""

    def __init__(self, ranks: Mapping[str, int]) -> None:
        self._ranks = ranks

    def parse(self, text: str) -> ast.expr:
        tree: ast.expr = self.visit(ast.parse(text, mode="eval").body)
        return tree

    def visit_Starred(self, node: ast.Starred) -> list[ast.expr]:
        stem = ast.unparse(node.value)
        return [ast.Name(name) for name in templates.names(stem, self._ranks[stem])]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if ast.unparse(node.func) == "prod":
            return self.parse(templates.product(f"({ast.unparse(each)})" for each in node.args))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        steps = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        links: list[ast.expr] = [ast.Compare(left, [op], [right]) for left, op, right in steps]
        return ast.BoolOp(ast.And(), links) if len(links) > 1 else node


class _Draft:
    """One template, while its arguments are read."""

    def __init__(self, api: str, expander: _Expander) -> None:
        self._api, self._expander = api, expander
        self._tensors: dict[str, tuple[str, ...]] = {}
        self._dtypes: dict[str, str] = {}
        self._reals: dict[str, float] = {}
        self._needs: dict[str, str] = {}
        self._derived: dict[str, str] = {}  # The symbol for each expression.
        self._free: dict[str, None] = {}
        self._taken: set[str] = set()

    def rule(self, arguments: str, yields: str, where: Sequence[str], empty: bool) -> RuleSpec:
        parse, keywords = self._expander.parse, allowed.apis()[self._api].keywords
        call = parse(f"op({_NO_EXTentries.sub('[()]', arguments)})")
        assert isinstance(call, ast.Call)
        self._taken = {each.id for each in ast.walk(call) if isinstance(each, ast.Name)}
        given = dict(zip(keywords, call.args, strict=False))
        given |= {each.arg or "": each.value for each in call.keywords}
        ordered = sorted(given, key=keywords.index)
        text = ", ".join(f"{key}={self._argument(key, given[key])}" for key in ordered)
        extents = list(chain.from_iterable(self._tensors.values()))
        requires = [ast.unparse(parse(each)) for each in where]
        requires += [f"{symbol} == {value}" for value, symbol in self._derived.items()]
        requires += [] if empty else templates.positive(extents)
        examples = self._examples([*requires, *templates.not_negative(extents)])
        shapes = [
            tuple(map(ast.unparse, each.elts)) if isinstance(each, ast.List) else None
            for each in _items(parse(f"[{yields}]"))
        ]
        rule = templates.template(
            f"{self._api}({text})",
            self._tensors,
            [()] * len(shapes),
            requires,
            examples[0],
            self._reals,
            self._dtypes,
            self._needs,
        )
        return replace(rule, yields=tuple(shapes), examples=tuple(examples))

    def _argument(self, key: str, node: ast.expr) -> str:
        match node:
            case ast.List(items):
                return templates.listed(self._argument(key, item) for item in items)
            case ast.BinOp(tensor, ast.MatMult(), recipe):
                name = self._argument(key, tensor)
                self._needs[name] = ast.unparse(recipe)
                return name
            case ast.Subscript(ast.Name(word), extents):
                name = self._name(key)
                self._dtypes[name] = _DTYPES[word]
                self._tensors[name] = tuple(map(self._integer, _items(extents)))
                return name
            case ast.Name(dtype) if dtype in allowed.DTYPES:
                self._dtypes[name := self._name(key)] = dtype
                return name
            case ast.Constant(str() as text):
                return f'"{text}"'
            case ast.Constant(float()) | ast.UnaryOp(ast.USub(), ast.Constant(float())):
                self._reals[name := self._name(key)] = ast.literal_eval(node)
                return name
        return self._integer(node)

    def _name(self, key: str) -> str:
        names = (key.lower() + str(count or "") for count in range(100))
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name

    def _integer(self, node: ast.expr) -> str:
        symbols = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        self._free |= dict.fromkeys(each for each in symbols if each not in ("min", "max", "pick"))
        text = ast.unparse(node)
        if not symbols or isinstance(node, ast.Name):
            return text
        if text not in self._derived:
            self._derived[text] = self._name("extent")
        return self._derived[text]

    def _examples(self, requires: Sequence[str]) -> list[dict[str, int]]:
        """Changes one symbol at a time, and keeps what breaks no more constraints than before."""
        random, free = Random(0), list(self._free)

        def completed(values: dict[str, int]) -> tuple[int, dict[str, int]]:
            derived = {name: evaluate(text, values) or 0 for text, name in self._derived.items()}
            whole = values | derived
            return sum(not evaluate(each, whole) for each in requires), whole

        found: list[dict[str, int]] = []
        for start in _STARTS:
            broken, values = completed({name: random.choice(start) for name in free})
            for _ in range(_SEARCH_STEPS):
                if not broken:
                    found += [values] * (values not in found)
                    break
                trial = completed(values | {random.choice(free): random.randint(-1, 8)})
                if trial[0] <= broken or random.random() < 0.02:
                    broken, values = trial
        if not found:
            raise ValueError(f"no call of {self._api} meets {requires}")
        return found


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
