"""Fills the holes of a program with templates, whose own holes it then fills in turn.

Generation starts from a model that is one hole, and mutation from a kept program with a new one.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from random import Random
from typing import Any

from neuri.code.calls import CHANGE
from neuri.code.grammar import dotted
from neuri.code.scope import Scope, Variable, bound_by, declare
from neuri.code.templates import CHOICE, CORE, VARIABLE, Dialect, Template

HOLE = "HOLE_"  # With a kind, the name that stands for an expression. `...` stands for statements.
BREAKS = "breaks"  # The subject whose templates interrupt a compiler's tracing.
STATE = "state"  # The one whose templates read state that changes between calls.

_OWN_NAME = re.compile(r"(?<!math\.)(?<!torch\.)(?<!tf\.)(?<![\w?])([A-Za-z][A-Za-z_]*)(\d)\b")
# By an expression's depth, the chance that it is more than a variable or a literal.
_COMPOUND = (0.75, 0.35, 0.12)
_VARIABLE_SHARE = 0.75  # Of the others, where there is one.
_NEW_VARIABLE = 0.15
_READ_ONLY_SHARE = 0.75
_DEEPEST_BLOCK = 3
_FRAGILE_BREAKS = 0.05
_SELDOM_SHARE, _REDRAWS = 0.12, 4
_TYPED_IN_INIT = ("dict_i", "dict_t", "func_i", "func_t", "any")
_HOLD_TENSORS = re.compile(r"(\w+_)?t|obj")


class Unfillable(Exception):
    """No template suits a hole."""


class Builder:
    def __init__(
        self,
        dialect: Dialect,
        random: Random,
        subjects: Collection[str],
        shape: Sequence[int],
        gradients: bool,
    ) -> None:
        """All tensors have the one `shape`, so that any two can be combined."""
        self._dialect = dialect
        self._random = random
        self._subjects = {CORE, *subjects}
        self._constants = {"$shape": str(tuple(shape)), "$width": str(shape[-1])}
        self._gradients = gradients
        # A call that writes its state is compiled again anyway, which would hide a missing guard.
        self._only_reads_state = STATE in subjects and random.random() < _READ_ONLY_SHARE
        self._numbers = count()
        self._budget = 0
        self._definitions: list[ast.stmt] = []
        self._init: list[ast.stmt] = []
        self._state: list[Variable] = []

    def fill(self, tree: ast.Module, statements: int, changes: int = 0) -> str:
        """The program's text, with about this many statement templates added.

        If it has state, it also gets this many functions that change a part of that.
        """
        names = (getattr(each, key, None) for each in ast.walk(tree) for key in _NAME_FIELDS)
        taken = re.findall(r"\d+", " ".join(each for each in names if isinstance(each, str)))
        self._numbers = count(max(map(int, taken), default=0) + 1)
        self._budget = statements
        model = model_of(tree)
        init = method_of(model, "__init__")
        self._init, self._definitions = init.body, []
        self._state = [each for line in init.body for each in bound_by(line) if _lasts(each)]
        for method in [each for each in model.body if each is not init]:
            self._statement(method, Scope(has_model=True))
        self._block([each for each in tree.body if each is not model], Scope())
        for _ in range(changes if self._possible("change", Scope(has_model=True)) else 0):
            self._instance(self._renamed(f"with top:\n def {CHANGE}1(self): $change"), Scope())
        # A decorator or a base class must be defined first, and new definitions use no old ones.
        tree.body[:0] = self._definitions
        declare(tree)
        return ast.unparse(ast.fix_missing_locations(tree))

    def _block(self, statements: list[ast.stmt], scope: Scope) -> list[ast.stmt]:
        return [made for each in statements for made in self._statement(each, scope)]

    def _statement(self, node: ast.stmt, scope: Scope) -> list[ast.stmt]:
        """Adds what it binds to the scope."""
        match node:
            case ast.Expr(ast.Constant(value)) if value is ...:
                return self._generated(scope)
            case ast.Expr(ast.Name(name)) if name.startswith(HOLE):
                return self._drawn(name.removeprefix(HOLE), scope)
            case ast.With([ast.withitem(ast.Name("wrap"))], body):
                return self._wrapped(self._block(body, scope.inner()), scope)
            case ast.FunctionDef(name) if name.startswith(CHANGE):
                scope = Scope(has_model=True, in_init=True)
        inner = scope.inner(*_targets(node), is_fragile=_is_fragile(node))
        for key, value in ast.iter_fields(node):
            if key in ("body", "orelse", "finalbody"):
                own = inner.inner() if key == "body" else scope.inner(is_fragile=inner.is_fragile)
                setattr(node, key, self._block(value, own))
            elif key in ("handlers", "cases"):
                for each in value:
                    self._statement(each, inner)
            else:
                setattr(node, key, self._filled(value, scope, 0))
        scope.own.extend(each for each in bound_by(node) if each not in self._visible(scope))
        return [node]

    def _generated(self, scope: Scope) -> list[ast.stmt]:
        """Some statements, and then those that make their variables matter."""
        inner = replace(scope.inner(), depth=scope.depth + 1)
        made: list[ast.stmt] = []
        wanted = self._random.choice((1, 1, 2)) if scope.depth else self._budget
        for number in range(max(wanted, 1)):
            if self._budget > 0 and scope.depth < _DEEPEST_BLOCK:
                self._budget -= 1
                made += self._drawn("do", inner)
            elif not number:
                made += self._drawn("simple", inner)
        return made + self._uses(inner.own[len(scope.own) :], scope, inner)

    def _uses(self, new: list[Variable], outer: Scope, inner: Scope) -> list[ast.stmt]:
        """Folds each value into a tensor of the outer scope, or logs it."""
        templates, random = self._dialect.templates, self._random
        tensors, logged, lines = self._named("t", outer), [], []
        folded_share = 0.5 if self._named("out", inner) else 1
        for kind, text in new:
            fold = f"fold_{kind}" in templates and tensors and random.random() < folded_share
            if (group := f"{'fold' if fold else 'show'}_{kind}") in templates:
                value = self._pick(templates[group], inner).replace("$this", text)
                if fold:
                    into = random.choice(tensors)
                    # The remainder keeps values exact, and the factor makes their order show.
                    lines.append(f"{into} = ({into} * 3 + ({value})) % 61")
                else:
                    logged.append(value)
        if logged:
            lines.append(f"?out.append(({', '.join(logged)}))")
        return self._instance("\n".join(lines), inner)

    def _wrapped(self, body: list[ast.stmt], scope: Scope) -> list[ast.stmt]:
        """The statements inside a construct that runs them, in the place of its `pass`."""
        text = self._pick(self._suitable("wrap", scope), scope)
        made = self._instance(text, scope.inner())
        scope.own.extend(each for line in body for each in bound_by(line))
        for node in ast.walk(ast.Module(made, [])):
            for key in ("body", "orelse", "finalbody"):
                block = getattr(node, key, None)
                for at, each in enumerate(block if isinstance(block, list) else ()):
                    if isinstance(each, ast.Pass):
                        setattr(node, key, [*block[:at], *body, *block[at + 1 :]])  # type: ignore[index]
                        return made
        raise AssertionError(f"no pass in {text}")

    def _drawn(self, kind: str, scope: Scope) -> list[ast.stmt]:
        templates = (self._possible if kind == "change" else self._suitable)(kind, scope)
        if kind == "do" and scope.is_fragile and self._random.random() > _FRAGILE_BREAKS:
            templates = [each for each in templates if each.subject != BREAKS]
        return self._instance(self._pick(templates, scope), scope)

    def _instance(self, text: str, scope: Scope) -> list[ast.stmt]:
        before: list[ast.stmt] = []
        parsed = self._parsed(text, scope, before)
        return before + self._block(parsed, scope)

    def _filled(self, node: Any, scope: Scope, depth: int) -> Any:
        """Any part of a statement that is not a block, with expressions in its holes."""
        if isinstance(node, list):
            return [self._filled(each, scope, depth) for each in node]
        if isinstance(node, ast.Name) and node.id.startswith(HOLE):
            return self._expression(node.id.removeprefix(HOLE), scope, depth)
        if not isinstance(node, ast.AST):
            return node
        inner = scope
        if isinstance(node, ast.Lambda):
            inner = scope.inner(node.args)
        for loop in getattr(node, "generators", ()):
            loop.iter = self._filled(loop.iter, inner, depth)
            inner = inner.inner(loop.target, is_fragile=True)
        for key, value in ast.iter_fields(node):
            setattr(node, key, self._filled(value, scope if key == "args" else inner, depth))
        return node

    def _expression(self, kind: str, scope: Scope, depth: int) -> ast.expr:
        random, names = self._random, self._named(kind, scope)
        plain = [] if names and kind == "t" else self._suitable(f"plain_{kind}", scope)
        compound = [
            each
            for each in self._possible(kind, scope)
            if not (each.subject == BREAKS and (scope.is_fragile or scope.in_init))
        ]
        # `__init__` is not compiled, so only the types of the containers that it makes matter.
        is_plain = scope.in_init and (depth or kind not in _TYPED_IN_INIT)
        chance = 0 if is_plain or depth >= len(_COMPOUND) else _COMPOUND[depth]
        if compound and (random.random() < chance or not (plain or names)):
            text = self._pick(compound, scope)
        elif names and (not plain or random.random() < _VARIABLE_SHARE):
            text = self._recent(names)
        elif kind == "t" and scope.in_init:
            text = "weight(0)"
        else:
            text = self._pick(plain, scope)
        [value] = self._parsed(text, scope, None)
        assert isinstance(value, ast.Expr), text
        return self._filled(value.value, scope, depth + 1)  # type: ignore[no-any-return]

    def _renamed(self, text: str) -> str:
        """A template with its choices made, and with new names in the place of its own."""
        text = CHOICE.sub(lambda match: self._random.choice(match[1].split(";")), text)
        numbers = {name: next(self._numbers) for name in dict.fromkeys(_OWN_NAME.findall(text))}
        return _OWN_NAME.sub(lambda match: f"{match[1]}{numbers[match[1], match[2]]}", text)

    def _parsed(self, text: str, scope: Scope, before: list[ast.stmt] | None) -> list[ast.stmt]:
        """A template's statements, less those that belong at the top or in `__init__`.

        Those that make the variables that it needs are added to `before`.
        """
        wanted = dict.fromkeys(VARIABLE.findall(text))
        names = {each: self._variable(each[1], each[0] == "??", scope, before) for each in wanted}
        text = VARIABLE.sub(lambda match: names[match.groups()], text)
        for name, value in self._constants.items():
            text = text.replace(name, value)
        rest = []
        for node in ast.parse(text.replace("$", HOLE)).body:
            where = dotted(node.items[0].context_expr) if isinstance(node, ast.With) else None
            body = node.body if isinstance(node, ast.With) else [node]
            if where == "top" or isinstance(node, ast.ClassDef):
                made = self._block(body, Scope(depth=scope.depth + 1, is_fragile=scope.is_fragile))
                self._definitions += made
            elif where == "init":
                made = self._block(body, Scope([], True, True, scope.depth + 1))
                self._init += made
                self._state += [each for line in made for each in bound_by(line) if _lasts(each)]
            else:
                rest.append(node)
        return rest

    def _variable(
        self, kind: str, is_state: bool, scope: Scope, before: list[ast.stmt] | None
    ) -> str:
        """An existing variable or a new one, which `is_state` asks to outlive the call."""
        names = self._named(kind, scope)
        if before is None or (names and scope.in_init and not is_state):
            return self._recent(names)
        is_local = self._only_reads_state and not is_state
        usable = [each.text for each in scope.own if each.kind == kind] if is_local else names
        if usable and not is_state and (kind == "out" or self._random.random() > _NEW_VARIABLE):
            return self._recent(usable)
        homes = self._suitable("home", scope)
        # A tensor that outlives its call would be differentiated again by the next.
        if is_local or (self._gradients and _HOLD_TENSORS.fullmatch(kind)):
            homes = [each for each in homes if not each.has_state]
        elif is_state or kind == "out":
            homes = [each for each in homes if each.has_state] or homes
        text = self._pick(homes, scope).replace("KIND", kind.upper()).replace("kind", kind)
        before += self._instance(text, scope)
        return [each for each in self._named(kind, scope) if each not in names][-1]

    def _visible(self, scope: Scope) -> list[Variable]:
        state = (each for each in self._state if scope.has_model or not _is_attribute(each))
        return [*state, *scope.own]

    def _named(self, kind: str, scope: Scope) -> list[str]:
        return [each.text for each in self._visible(scope) if each.kind == kind]

    def _recent(self, names: list[str]) -> str:
        """Mostly the last ones, so that constructs act on each other's values."""
        return self._random.choice(names[-2:] if self._random.random() < 0.5 else names)

    def _suitable(self, kind: str, scope: Scope) -> list[Template]:
        every = self._dialect.templates.get(kind, [])
        usable = [each for each in every if scope.has_model or not each.needs_model]
        return [each for each in usable if each.subject in self._subjects] or usable

    def _possible(self, kind: str, scope: Scope) -> list[Template]:
        """Those that need no new variable."""
        kinds = {each.kind for each in self._visible(scope)}
        return [each for each in self._suitable(kind, scope) if each.variables <= kinds]

    def _pick(self, templates: list[Template], scope: Scope) -> str:
        """One of them, ready to be parsed. A subject with many is only a little more likely."""
        if not templates:
            raise Unfillable
        totals: dict[str, float] = defaultdict(float)
        totals_due: dict[str, float] = defaultdict(float)
        pairs = [(each, self._dialect.due(each)) for each in templates]
        for each, due in pairs:
            totals[each.subject] += each.weight
            totals_due[each.subject] += due
        weights = [due / totals_due[x.subject] * totals[x.subject] ** 0.5 for x, due in pairs]
        seldom = not scope.in_init and self._dialect.seldom
        for template in self._random.choices(templates, weights, k=_REDRAWS):
            self._dialect.note_draw(template)
            text = self._renamed(template.text)
            if not (seldom and re.search(seldom, text)) or self._random.random() < _SELDOM_SHARE:
                break
        return text


_NAME_FIELDS = ("id", "attr", "name", "arg")


def model_of(tree: ast.Module) -> ast.ClassDef:
    return next(
        each for each in tree.body if isinstance(each, ast.ClassDef) and each.name == "Model"
    )


def method_of(owner: ast.ClassDef, name: str) -> ast.FunctionDef:
    for each in owner.body:
        if isinstance(each, ast.FunctionDef) and each.name == name:
            return each
    raise Unfillable


def _is_attribute(variable: Variable) -> bool:
    return variable.text.startswith("self.")


def _lasts(variable: Variable) -> bool:
    """Whether it outlives `__init__`: an attribute of the model, a global, or one of a class."""
    return _is_attribute(variable) or variable.text[0].isupper()


def _targets(node: ast.AST) -> list[ast.AST]:
    """What it binds for its own body."""
    if isinstance(node, ast.With):
        return [each.optional_vars for each in node.items if each.optional_vars]
    if isinstance(node, ast.FunctionDef):
        return [node.args]
    return [node.target] if isinstance(node, ast.For) else []


def _is_fragile(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef):
        return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))
    return isinstance(node, ast.For | ast.While | ast.Try)
