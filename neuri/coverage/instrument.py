"""Compiles Python source with a probe on each arc: function entries, both ways out of each `if` and
loop, each `case`, and each exception handler.

Probes in place of tracing are the idea of SlipCover (Pizzorno and Berger, 2023). On Python 3.11 a
trace function slows every instruction; bench/python_tracer.py compares the two.
"""

import ast
import hashlib
import importlib.util
import marshal
import sys
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import NamedTuple, TypeAlias

from neuri.coverage._native import PYTHON_SITES
from neuri.coverage.site_map import cache_folder
from neuri.files.whole import write_cached

# Part of every file's hash: raise it with any change to the arcs or their order.
VERSION = 1

# The lines that control passes through, as coverage.py numbers them: an entry starts at minus the
# function's first line. Most have two; a `case` also lists the cases that failed before it.
Arc: TypeAlias = tuple[int, ...]
ONWARD = 0  # As an arc's last line: whatever follows the statement.

_PLACEHOLDER = b"neuri: the marks of this file"
_LINES_PLACEHOLDER = b"neuri: the marked lines of this file"
_CHECKSUM_BYTES = 4


class Instrumented(NamedTuple):
    code: CodeType
    arcs: list[Arc]
    first_site: int  # The arcs' numbers follow on from this one, which the source's hash decides.


def instrument(path: Path, marked: Sequence[int] = ()) -> Instrumented:
    """The code still needs `bind`. Raises what reading and compiling the file raise.

    The statements that start on the `marked` lines get probes too, which change no arc's number.
    """
    source = path.read_bytes()
    digest = _digest(source)
    flavour = f"{importlib.util.MAGIC_NUMBER.hex()}-{sys.flags.optimize}"
    cached = cache_folder() / "arcs" / flavour / digest
    if marked:
        cached = cached.with_suffix(f".{_digest(repr(list(marked)).encode())[:16]}")
    code, arcs = _read(cached) or _write(cached, _compile(source, path, marked))
    return Instrumented(code, arcs, _first_site(digest, arcs))


def arcs_of(source: bytes) -> tuple[list[Arc], int]:
    """The arcs and the first site that a file with this text has."""
    prober = _Prober()
    with warnings.catch_warnings(action="ignore"):
        prober.visit(ast.parse(source))
    return prober.arcs, _first_site(_digest(source), prober.arcs)


def _digest(source: bytes) -> str:
    return hashlib.sha256(b"%d:%s" % (VERSION, source)).hexdigest()


def _first_site(digest: str, arcs: list[Arc]) -> int:
    return int(digest, 16) % (PYTHON_SITES - len(arcs))


def bind(code: CodeType, path: str, marks: object, lines: object = None) -> CodeType:
    """The code, reporting to `marks`. It may have been cached from a copy at another path."""

    holders = {_PLACEHOLDER: marks, _LINES_PLACEHOLDER: lines}

    def bound(constant: object) -> object:
        if type(constant) is CodeType:
            return bind(constant, path, marks, lines)
        return holders.get(constant, constant) if type(constant) is bytes else constant

    return code.replace(co_consts=tuple(map(bound, code.co_consts)), co_filename=path)


def _compile(source: bytes, path: Path, marked: Sequence[int]) -> tuple[CodeType, list[Arc]]:
    prober = _Prober()
    with warnings.catch_warnings():
        # An ordinary import reads bytecode that was compiled at installation, and says nothing.
        warnings.simplefilter("ignore")
        tree = ast.parse(source, path)
        prober.visit(tree)
        if marked:
            _mark(tree, {line: number for number, line in enumerate(marked)})
        return compile(tree, path, "exec", dont_inherit=True), prober.arcs


def _mark(tree: ast.Module, numbers: dict[int, int]) -> None:
    for node in list(ast.walk(tree)):
        for name in "body", "orelse", "finalbody":
            block = getattr(node, name, None)
            for at in reversed(range(len(block))) if isinstance(block, list) else ():
                assert block is not None
                if (line := block[at].lineno) in numbers:
                    block.insert(at, _probe(numbers[line], _LINES_PLACEHOLDER, line))


def _probe(number: int, placeholder: bytes, line: int) -> ast.stmt:
    test = ast.Compare(ast.Constant(number), [ast.In()], [ast.Constant(placeholder)])
    probe = ast.Expr(test, lineno=line, col_offset=0, end_lineno=line, end_col_offset=0)
    return ast.fix_missing_locations(probe)


def _read(cached: Path) -> tuple[CodeType, list[Arc]] | None:
    try:
        data = cached.read_bytes()
    except OSError:
        return None
    checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    return marshal.loads(body) if body and checksum == _checksum(body) else None


def _write(cached: Path, compiled: tuple[CodeType, list[Arc]]) -> tuple[CodeType, list[Arc]]:
    body = marshal.dumps(compiled)
    with suppress(OSError):  # As with __pycache__, a cache that cannot be written costs only time.
        write_cached(cached, _checksum(body) + body)
    return compiled


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _first_line(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno


def _runs(statement: ast.stmt) -> bool:
    return not isinstance(statement, ast.Global | ast.Nonlocal)


def _catches_all(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return _catches_all(pattern.patterns[-1])
    if isinstance(pattern, ast.MatchAs):
        return pattern.pattern is None or _catches_all(pattern.pattern)
    return False


class _Prober(ast.NodeVisitor):
    """Probes functions only: as with native code, what a module does on import is no coverage."""

    def __init__(self) -> None:
        self.arcs: list[Arc] = []
        self._depth = 0  # In functions.

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.expr):
            return
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        self._depth += is_function
        self.generic_visit(node)
        if self._depth:
            self._probe_statement(node)
        self._depth -= is_function

    def _probe_statement(self, node: ast.AST) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                docstrings = int(ast.get_docstring(node, clean=False) is not None)
                rest = node.body[docstrings:]
                self._probe(rest, node.lineno, -_first_line(node))
                node.body[docstrings:] = rest
            case ast.If(test=ast.Constant()) | ast.While(test=ast.Constant()):
                pass
            case ast.If() | ast.While() | ast.For() | ast.AsyncFor():
                self._probe(node.body, node.lineno, node.lineno)
                self._probe(node.orelse, node.lineno, node.lineno)
            case ast.ExceptHandler():
                self._probe(node.body, node.lineno, node.lineno)
            case ast.Match():
                lines = [node.lineno]
                for case in node.cases:
                    lines.append(case.pattern.lineno)
                    self._probe(case.body, lines[-1], *lines)
                if node.cases[-1].guard or not _catches_all(node.cases[-1].pattern):
                    anything = ast.copy_location(ast.MatchAs(), node.cases[-1].pattern)
                    node.cases.append(ast.match_case(anything, None, []))
                    self._probe(node.cases[-1].body, lines[-1], *lines)

    def _probe(self, block: list[ast.stmt], header: int, *origin: int) -> None:
        """Starts the block with a probe that adds no line of its own to a trace."""
        line = next(map(_first_line, filter(_runs, block)), ONWARD)
        block.insert(0, _probe(len(self.arcs), _PLACEHOLDER, line or header))
        self.arcs.append((*origin, line))
