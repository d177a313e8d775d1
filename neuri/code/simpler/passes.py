"""The edits that may make code simpler, boldest first."""

import ast
from collections.abc import Iterator
from itertools import islice, pairwise

from neuri.code import trees
from neuri.code.grammar import dotted
from neuri.code.simpler import names
from neuri.code.simpler.draft import TRIPS, Draft
from neuri.code.trees import Edit

_SMALLEST_CHUNK = 3
_ENDLESS = ("itertools.count", "itertools.cycle", "itertools.repeat")
_BOUNDING = ("itertools.islice", "itertools.takewhile", "zip", "map")


def fewer_results(draft: Draft) -> Iterator[Edit]:
    """Returns either half of the results."""
    for node in trees.within(draft.forward) if draft.forward else ():
        if isinstance(node, ast.Return) and len(parts := _elements(node.value)) > 1:
            middle = len(parts) // 2
            yield dict.fromkeys(parts[:middle])
            yield dict.fromkeys(parts[middle:])


def earlier_results(draft: Draft) -> Iterator[Edit]:
    """Returns what a compound statement would read, or what is appended to the list of results."""
    *body, last = draft.forward.body if draft.forward else [ast.Pass()]
    for number, (statement, after) in enumerate(pairwise(body), 1):
        if isinstance(statement, ast.Assign) and trees.blocks(after):
            rest = dict.fromkeys([*body[number:], last])
            values = statement.value, *getattr(statement.value, "args", [])[:1]
            computed = (x for x in values if isinstance(x, (ast.Call, *trees.DISPLAYS)))
            yield from ({statement: ast.Return(each), **rest} for each in computed)
    if isinstance(last, ast.Return) and last.value and (log := names.key(last.value)):
        for statement in reversed(body):
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                    yield from [{statement: None, last: ast.Return(value)}] * (name == log)


def fewer_chunks(draft: Draft) -> Iterator[Edit]:
    """Drops a half or a quarter of a long block, the later ones first."""
    for node in draft.nodes:
        for block in [] if isinstance(node, ast.Module | ast.ClassDef) else trees.blocks(node):
            body = [x for x in block if _can_go(x, draft) and not isinstance(x, ast.Return)]
            for size in len(body) // 2, len(body) // 4:
                stops = range(len(body), size - 1, -size) if size >= _SMALLEST_CHUNK else ()
                yield from (dict.fromkeys(body[stop - size : stop]) for stop in stops)


def fewer_statements(draft: Draft) -> Iterator[Edit]:
    """Those of `forward` come first, since the definitions that only they use go with them."""
    inside = _statements(draft.forward) if draft.forward else []
    for node in dict.fromkeys([*inside, *_statements(draft.tree)]):
        if _can_go(node, draft):
            yield {node: None}


def _statements(node: ast.AST) -> list[ast.stmt]:
    """The last one first, and each before those in it."""
    found: list[ast.stmt] = []
    for child in reversed(trees.children(node)):
        if not isinstance(child, ast.expr):
            found += [child] if isinstance(child, ast.stmt) else []
            found += _statements(child)
    return found


def _can_go(node: ast.stmt, draft: Draft) -> bool:
    match node:
        case ast.ClassDef("Model") | ast.Pass() | ast.Expr(ast.Call(ast.Attribute(_, "__init__"))):
            return False
    return node is not draft.forward


def flatter(draft: Draft) -> Iterator[Edit]:
    """Puts one of its blocks in the place of a compound statement, or drops one of its clauses."""
    for node in draft.nodes:
        match node:
            case ast.If() | ast.For() | ast.While() | ast.With():
                yield from ({node: block} for block in trees.blocks(node))
                yield from [dict.fromkeys(node.orelse)] if getattr(node, "orelse", 0) else []  # type: ignore[union-attr]
                items = getattr(node, "items", [])
                yield from ({each: None} for each in items if len(items) > 1)
            case ast.Try(body, handlers, otherwise, final):
                yield {node: [*body, *otherwise, *final]}
                yield from ({node: [*each.body, *final]} for each in handlers)
                yield from ({each: None} for each in handlers)
                if handlers and final:
                    yield {node: [ast.Try(body, handlers, otherwise, []), *final]}
            case ast.Match(_, cases):
                yield from ({node: each.body} for each in cases)
                yield from ({each: None} for each in cases if len(cases) > 1)
            case ast.FunctionDef() | ast.ClassDef():
                yield from ({each: None} for each in node.decorator_list)


def simpler_expressions(draft: Draft) -> Iterator[Edit]:
    """Puts a literal, an operand or an input in the place of an expression, outer ones first."""
    is_endless = any(dotted(each) in _ENDLESS for each in draft.nodes)
    for node in draft.nodes:
        parent = draft.parents.get(node)
        if isinstance(parent, ast.Expr):
            yield from ({node: each} for each in _inner_calls(node))
            yield from ({node: each} for each in _unwrapped(node, draft))
            continue
        if isinstance(parent, ast.Raise):
            continue  # `raise 1` is Python's own error, whose wording no compiler promises.
        if is_endless and isinstance(node, ast.Call) and dotted(node.func) in _BOUNDING:
            continue  # No count of lines would stop `list(itertools.count())`.
        yield from ({node: each} for each in draft.stand_ins(node))
        yield from ({node: each} for each in _unwrapped(node, draft))
        is_made = isinstance(node, ast.Call | ast.Attribute | ast.Subscript)
        if is_made and not draft.has_like_stand_in(node) and (other := draft.new_input(node)):
            yield {node: other}


def _inner_calls(node: ast.AST) -> Iterator[ast.expr]:
    for child in trees.children(node):
        if isinstance(child, (ast.Call, ast.Yield, *trees.COMPREHENSIONS)):
            yield child
        else:
            yield from _inner_calls(child)


def _unwrapped(node: ast.AST, draft: Draft) -> Iterator[ast.expr]:
    """Parts of another kind that may do as well, as a list may for `deque([...])`."""
    seen = draft.seen(node)
    if getattr(draft.parents.get(node), "iter", None) is node:
        yield trees.expression(TRIPS)
    if isinstance(node, ast.Call) and seen and seen.source:
        for operand in islice(draft.stand_ins(node), 1):
            yield ast.BinOp(operand, ast.Mult(), ast.Constant(2))
    if isinstance(node, ast.Call) and len(node.args) == 2 and seen:
        yield ast.BinOp(node.args[0], ast.Add(), node.args[1])
    for part in trees.walk(node)[1:] if isinstance(node, (ast.Call, *trees.SCOPES)) else ():
        if isinstance(node, ast.expr) and getattr(draft.seen(part), "kind", "") == "generator":
            yield ast.Call(trees.load("list"), [part], [])  # type: ignore[list-item]
    match node:
        case ast.ListComp(element) | ast.GeneratorExp(element) | ast.SetComp(element):
            yield ast.List([element], ast.Load())
            if isinstance(node, ast.GeneratorExp):
                yield ast.ListComp(element, node.generators)
        case ast.Call(ast.Attribute(ast.Name("collections"))):
            yield from map(trees.expression, ("[]", "{}"))
            yield from node.args[:1]
        case ast.DictComp(key, value):
            yield ast.Dict([key], [value])
        case ast.Call(_, [only]) if seen and not (seen.source or seen.literal):
            yield only.value if isinstance(only, ast.Starred) else only
        case ast.Tuple() | ast.List() | ast.Dict() if isinstance(draft.parents[node], ast.Return):
            yield from (x for x in _elements(node)[:2] if not isinstance(x, ast.Starred))


def fewer_parts(draft: Draft) -> Iterator[Edit]:
    """Drops an element, a keyword, a condition, or an argument together with its parameter."""
    for node in draft.nodes:
        if isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            yield from ({each: None} for each in reversed(_elements(node)))
        match node:
            case ast.Call(keywords=keywords):
                yield from ({each: None} for each in keywords)
            case ast.comprehension(ifs=conditions):
                yield from ({each: None} for each in conditions)
            case ast.FunctionDef() if node is not draft.forward:
                yield from _without_a_parameter(node, draft)


def _elements(node: ast.AST | None) -> list[ast.expr]:
    if isinstance(node, ast.Dict):
        return node.values
    return node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else []


def _without_a_parameter(function: ast.FunctionDef, draft: Draft) -> Iterator[Edit]:
    owner, given = draft.parents[function], function.args
    is_method = isinstance(owner, ast.ClassDef)
    called = getattr(owner, "name", "") if function.name == "__init__" else function.name
    calls = [x for x in draft.nodes if isinstance(x, ast.Call)]
    calls = [each for each in calls if names.key(each.func) in (called, f".{called}")]
    defaults = dict(zip(reversed(given.args), reversed(given.defaults), strict=False))
    for position, parameter in enumerate(given.args[is_method:] if calls else []):
        gone: list[ast.AST] = (
            [parameter, defaults[parameter]] if parameter in defaults else [parameter]
        )
        for call in calls:
            gone += call.args[position : position + 1]
            gone += [each for each in call.keywords if each.arg == parameter.arg]
        yield dict.fromkeys(gone)
    yield from ({each: None} for each in (given.vararg, given.kwarg) if each)


def plainer_statements(draft: Draft) -> Iterator[Edit]:
    """Spells the same thing, or nearly, with commoner constructs."""
    read = names.read(draft.nodes)
    for node in draft.nodes:
        match node:
            case ast.AugAssign(ast.Name(name), operator, value):
                yield {node: trees.assignment(name, ast.BinOp(trees.load(name), operator, value))}
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.Add):
                yield {node: ast.BinOp(left, ast.Add(), right)}
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                yield from ({a: None, b: None} for a, b in zip(targets, values, strict=True))
                yield {node: ast.Assign(targets[:1], values[0], lineno=0)}
            case ast.For(ast.Tuple(targets), ast.Call() as call) | ast.comprehension(
                ast.Tuple(targets), ast.Call() as call
            ):  # Over `enumerate(a)`, `zip(a, b)` or `a.items()`.
                parts = call.args or trees.children(call.func)
                yield from ({node.target: x, call: part} for x in targets for part in parts)
            case ast.While(_, body):
                trips = trees.expression(TRIPS)
                yield {node: ast.For(ast.Name("_", ast.Store()), trips, body, [], lineno=0)}
            case ast.Assign([_, _, *_] as targets):
                yield from ({each: None} for each in targets)
            case ast.Assign([ast.Name(name)], ast.Call() as call) if name not in read:
                yield {node: ast.Expr(call)}
