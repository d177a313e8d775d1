"""A compiler that only rewrites the syntax tree of `forward`, with a fault for some constructs."""

import ast
import linecache

from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.stages.base import TorchStage
from neuri.stages.stage import Script
from neuri.stages.target import Target
from tests import fake_library

TARGET = "torch.rewriter"


class _Faults(ast.NodeTransformer):
    def visit_Call(self, node):
        """`setdefault` overwrites."""
        self.generic_visit(node)
        if getattr(node.func, "attr", "") == "setdefault":
            node.func.attr = "__setitem__"
        return node

    def visit_Try(self, node):
        """A `finally` block is skipped."""
        self.generic_visit(node)
        node.finalbody = [ast.Pass()] if node.finalbody else []
        return node


def miscompiled(model):
    forward = type(model).forward
    tree = ast.parse("".join(linecache.getlines(forward.__code__.co_filename)))
    [owner] = (each for each in tree.body if getattr(each, "name", "") == "Model")
    [function] = (each for each in owner.body if getattr(each, "name", "") == "forward")
    for node in ast.walk(function):  # An operator's fault, which shows without any Python too.
        if isinstance(node, ast.Attribute) and node.attr == "sinh":
            node.attr = "sin"
    module = ast.fix_missing_locations(ast.Module([_Faults().visit(function)], []))
    made = {}
    exec(compile(module, "<miscompiled>", "exec"), forward.__globals__, made)
    model.__class__ = type("Model", (type(model),), {**made, "__module__": forward.__module__})
    return model


class _Rewriter(TorchStage):
    script_imports = ("torch",)

    def warm_up(self, executor):
        return []

    def run(self, executor, job):
        from neuri.libraries.common.executor import Setup

        return executor.observe(job.case, Setup(prepare=miscompiled))

    def script(self, program, variant):
        imports = [f"from {__name__} import miscompiled"]
        return Script(["actual = run(miscompiled(Model()))"], imports)


class Library(TorchLibrary):
    def own_targets(self):
        return [*super().own_targets(), Target(TARGET, (_Rewriter("rewriter"),))]

    def environment(self, cache):
        return super().environment(cache) | fake_library.FakeLibrary().environment(cache)
