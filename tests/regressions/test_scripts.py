"""The reproducers that neuri writes for the regression graphs. None is run."""

import ast
import sys
from pathlib import Path

import pytest

from tests.regressions import judge
from tests.regressions.index import CASES, FINDINGS

_LIBRARIES = {"jax", "keras", "ml_dtypes", "numpy", "onnx", "onnxruntime", "tensorflow", "torch"}


@pytest.mark.parametrize("finding", FINDINGS, ids=lambda each: f"{each.target}-{each.name}")
def test_a_reproducer_is_python_that_needs_only_its_library(finding):
    script = judge.reproducer(
        finding.file,
        finding.target,
        finding.kind,
        finding.stage,
        finding.variant,
        baseline=finding.kind == "wrong-value",
        **finding.claim,
    )
    compile(script, finding.name, "exec")
    imported = set()
    for node in ast.walk(ast.parse(script)):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." if node.level else node.module.partition(".")[0])
    assert imported & _LIBRARIES
    assert imported - sys.stdlib_module_names <= _LIBRARIES


def test_every_file_is_in_an_index():
    here = Path(__file__).parent
    files = {*here.glob("*/*.graph"), *here.glob("cases/*.py")}
    assert files == {each.file for each in (*FINDINGS, *CASES)}
