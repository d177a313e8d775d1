"""The closed grammar that keeps a graph with code from being an arbitrary program.

Code defines functions and classes, one of them `Model`. It imports nothing, and each name and
attribute in it is its own or is listed, in `words.py` or in the library's `Vocabulary`. Globals are
set in `Model.__init__`, so that a new model starts from the same state as the last.
"""

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator

from neuri.code import words
from neuri.code.words import Vocabulary

_FORBIDDEN = {
    ast.Import: "an import",
    ast.ImportFrom: "an import",
    ast.AsyncFunctionDef: "async",
    ast.AsyncFor: "async",
    ast.AsyncWith: "async",
    ast.Await: "await",
}
_BY_NAME = words.READ_BY_NAME | words.WRITE_BY_NAME


class _Refused(Exception):
    def __init__(self, node: ast.AST, cause: str) -> None:
        super().__init__(f"line {getattr(node, 'lineno', 1)} of the code: {cause}")


def refusal(code: str, vocabulary: Vocabulary, weights: int) -> str | None:
    """Why the code may not run, in a graph that has this many weights."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
            compile(code, "<code>", "exec")  # Only this finds a `break` outside a loop.
            scopes = symtable.symtable(code, "<code>", "exec")
        _Checker(vocabulary, weights, scopes).visit(tree)
    except SyntaxError as error:
        return f"line {error.lineno} of the code: {error.msg}"
    except (RecursionError, MemoryError):
        return "the code is nested too deeply"
    except _Refused as error:
        return str(error)
    return None


def dotted(node: ast.AST) -> str | None:
    """`torch.nn.Linear`, if the expression is just a name with attributes."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _symbols(scope: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from scope.get_symbols()
    for child in scope.get_children():
        yield from _symbols(child)


def _is_literal(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(_is_literal, node.elts))
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


class _Checker(ast.NodeVisitor):
    def __init__(self, vocabulary: Vocabulary, weights: int, scopes: symtable.SymbolTable) -> None:
        self._vocabulary = vocabulary
        self._weights = weights
        self._roots = words.ROOTS | vocabulary.imports.keys()
        shared = [each for each in _symbols(scopes) if each.is_global()]
        self._globals = {each.get_name() for each in shared if each.is_assigned()}
        self._undefined = {each.get_name() for each in shared} - self._globals
        self._in_class = False

    def generic_visit(self, node: ast.AST) -> None:
        if what := _FORBIDDEN.get(type(node)):
            raise _Refused(node, f"{what} is not allowed")
        if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            self._bind(node, node.name)
        if isinstance(node, ast.MatchMapping) and node.rest:
            self._bind(node, node.rest)
        for name in node.kwd_attrs if isinstance(node, ast.MatchClass) else ():
            self._attribute(node, name, writes=False)
        super().generic_visit(node)

    def visit_Module(self, node: ast.Module) -> None:
        for each in node.body:
            if not isinstance(each, ast.FunctionDef | ast.ClassDef):
                cause = "only def and class stand at the top; set globals in Model.__init__"
                raise _Refused(each, cause)
        if not any(isinstance(each, ast.ClassDef) and each.name == "Model" for each in node.body):
            raise _Refused(node, "there is no class Model")
        self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if not (self._in_class and node.name in words.SPECIAL_METHODS):
            self._bind(node, node.name)
        self._within(node, in_class=False)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._bind(node, node.name)
        if node.keywords:
            raise _Refused(node, "a class takes no keywords")
        first = node.body[0]
        # An enumeration without members can be called to make a class from a dict.
        if any((dotted(each) or "").startswith("enum.") for each in node.bases) and not (
            isinstance(first, ast.Assign)
            and _is_literal(first.value)
            and (dotted(first.targets[0]) or "_").isalnum()
        ):
            raise _Refused(node, "an enumeration starts with a member")
        parts: list[ast.AST] = [each for each in node.bases if dotted(each) not in words.BASES]
        parts += node.decorator_list
        if node.decorator_list:
            last = node.decorator_list[-1]
            if dotted(last.func if isinstance(last, ast.Call) else last) == words.DATACLASS:
                parts[-1:] = [*last.args, *last.keywords] if isinstance(last, ast.Call) else []
        for part in parts:
            self.visit(part)
        self._within(ast.Module(node.body, []), in_class=True)

    def _within(self, node: ast.AST, in_class: bool) -> None:
        outer, self._in_class = self._in_class, in_class
        self.generic_visit(node)
        self._in_class = outer

    def visit_arg(self, node: ast.arg) -> None:
        self._bind(node, node.arg)
        self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> None:
        if (node.arg or "").startswith("__"):
            raise _Refused(node, f"{node.arg} cannot be a keyword")
        self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str) and (cause := self._vocabulary.string_refusal(node.value)):
            raise _Refused(node, cause)

    def visit_Name(self, node: ast.Name) -> None:
        name = node.id
        if not isinstance(node.ctx, ast.Load):
            self._bind(node, name)
        elif name not in words.BUILTINS and (self._is_taken(name) or name in self._undefined):
            raise _Refused(node, f"{name} is neither defined by the code nor allowed here")

    def visit_Attribute(self, node: ast.Attribute) -> None:
        path, writes = dotted(node) or "", not isinstance(node.ctx, ast.Load)
        if path.partition(".")[0] not in self._roots:
            self._attribute(node, node.attr, writes)
            self.visit(node.value)
        elif writes or not (path in words.PATHS or path in self._vocabulary.paths):
            raise _Refused(node, f"{path} is not allowed here")

    def visit_Call(self, node: ast.Call) -> None:
        name = dotted(node.func)
        if name == words.WEIGHT:
            number = node.args[0] if len(node.args) == 1 and not node.keywords else None
            if not (isinstance(number, ast.Constant) and number.value in range(self._weights)):
                raise _Refused(node, f"weight() takes the number of one of {self._weights} weights")
        elif name in _BY_NAME:
            owner, attribute = [*node.args, None, None][:2]
            if isinstance(owner, ast.Starred) or not isinstance(attribute, ast.Constant):
                raise _Refused(node, f"{name}() takes the attribute's name as a literal")
            self._attribute(node, str(attribute.value), name in words.WRITE_BY_NAME)
            for each in (*node.args, *node.keywords):
                self.visit(each)
        else:
            self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> None:
        """`type(x)` may only be tested for identity, since `type` itself makes classes."""
        by_identity = all(isinstance(each, ast.Is | ast.IsNot) for each in node.ops)
        for each in (node.left, *node.comparators):
            match each:
                case ast.Call(ast.Name("type"), [value], []) if by_identity:
                    self.visit(value)
                case _:
                    self.visit(each)

    def _is_taken(self, name: str) -> bool:
        return name in self._roots or name.startswith("__") or hasattr(builtins, name)

    def _bind(self, node: ast.AST, name: str) -> None:
        is_global = name in self._globals
        if name != "_" and (self._is_taken(name) or (is_global and name == words.WEIGHT)):
            raise _Refused(node, f"{name} cannot be assigned")
        if is_global and name in self._vocabulary.reserved:
            raise _Refused(node, f"a script needs the global name {name} for itself")

    def _attribute(self, node: ast.AST, name: str, writes: bool) -> None:
        vocabulary = self._vocabulary
        if words.is_own_attribute(name) or name in vocabulary.settable:
            return
        if writes or not (name in words.ATTRIBUTES or name in vocabulary.attributes):
            hint = f"; one of the code's own could be called {name.strip('_')}1"
            raise _Refused(node, f"the attribute {name} is not allowed{hint}")
