"""Runs a graph's code as a module, with a new model for each run."""

import itertools
import linecache
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NoReturn

import tensorflow as tf

from neuri.code import module
from neuri.errors import UserError
from neuri.graph.program import Program
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.tf.adapter import allowed, results
from neuri.libraries.tf.executor.autograph import Limits

_numbers = itertools.count()


class Code:
    def __init__(self, program: Program) -> None:
        if problem := allowed.refusal(program):
            raise UserError(problem)
        self._weights = [values_of(each) for each in program.sources if each.role == "weight"]
        made = [f"tf.constant(__weights__[{number}])" for number in range(len(self._weights))]
        imports = module.imports(program.code, allowed.code_vocabulary())
        source = "\n".join([*imports, module.with_weights(program.code, made), ""])
        self._name = name = f"neuri_model_of_code_{next(_numbers)}"
        # AutoGraph reads the source back.
        linecache.cache[f"{name}.py"] = (len(source), None, source.splitlines(True), f"{name}.py")
        weakref.finalize(self, _forget, name)
        self._compiled = compile(source, f"{name}.py", "exec")
        self._model: Any = None
        self.is_converted = True  # By AutoGraph, in each trace of this run.
        self.function: Callable[..., list[Any]]

    def reset(self) -> None:
        """A run may leave state in the code's globals, classes and default arguments."""
        made = sys.modules[self._name] = ModuleType(self._name)
        vars(made).update(__weights__=self._weights, tf=tf)
        exec(self._compiled, vars(made))
        self._model, self.is_converted = made.Model(), True
        self.function = results.as_function(self._model)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Raises NotImplementedError if the code goes beyond what AutoGraph promises."""
        limits = Limits()
        try:
            with limits.watching(self._model):
                yield
        finally:
            self.is_converted &= "forward" not in limits.unconverted
            if limits.passed:
                beyond_autograph(limits.passed)


def beyond_autograph(limit: str) -> NoReturn:
    raise NotImplementedError(f"AutoGraph does not support {limit}")


def _forget(name: str) -> None:
    sys.modules.pop(name, None)
    linecache.cache.pop(f"{name}.py", None)
