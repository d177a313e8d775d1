"""Observes a plain script. Each call of something that it compiles counts as a call of a model."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from neuri.errors import UserError
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.adapter.leaves import leaves_of, tensors_of
from neuri.libraries.torch.adapter.script_file import (
    Compiled,
    is_builtin_data,
    reachable_data,
    run_script,
)
from neuri.libraries.torch.audit.aten import DispatchModeBug
from neuri.libraries.torch.data.errors import COMPILERS
from neuri.libraries.torch.executor.failures import failure
from neuri.libraries.torch.executor.notes import Notes
from neuri.stages.observation import Failure, Observation, Role, Run

# A script that trains or measures repeats its calls. It is ended after so many.
MOST_CALLS = 40


class _End(BaseException):
    """Ends the script, even one that catches every `Exception`."""


class Script:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reference: tuple[Run, int] | None = None  # The plain run, and its number of calls.

    def observe(self, setup: Setup) -> Run:
        """`setup.prepare` takes the script's keywords for `torch.compile` too."""
        if self._reference is None:
            plain = _Run(self.path, Setup(), MOST_CALLS, is_reference=True)
            self._reference = plain.result(), plain.calls
        reference, calls = self._reference
        if isinstance(reference, Failure):
            return reference
        other = _Run(self.path, setup, calls, is_reference=False)
        if isinstance(run := other.result(), Observation):
            # A script that compares for itself may end early. The calls that it made are judged.
            for place, value in reference.values.items():
                if place.call >= other.calls:
                    run.values[place] = value
            run.random_states += reference.random_states[other.calls :]
        return run

    def call(self, number: int) -> tuple[torch.nn.Module, tuple[Tensor, ...]]:
        """Runs up to that call, and gives it as a model that takes only its tensors."""
        reached = _Run(self.path, Setup(), number, is_reference=True)
        reached.result()
        if reached.next_call is None:
            raise UserError(f"{self.path}: its call {number + 1} is no call of a compiled model")
        model, arguments = reached.next_call
        leaves, structure = tree_flatten(arguments)
        tensors = tuple(each for each in leaves if isinstance(each, Tensor))
        return _WithArguments(model, leaves, structure), tensors


class _WithArguments(torch.nn.Module):
    def __init__(self, model: Callable[..., Any], leaves: list[Any], structure: Any) -> None:
        super().__init__()
        self.model, self._leaves, self._structure = model, leaves, structure

    def forward(self, *tensors: Tensor) -> Any:
        given = iter(tensors)
        leaves = [next(given) if isinstance(each, Tensor) else each for each in self._leaves]
        args, kwargs = tree_unflatten(leaves, self._structure)
        return self.model(*args, **kwargs)


class _Run:
    def __init__(self, path: Path, setup: Setup, most_calls: int, is_reference: bool) -> None:
        self._path = path
        self._setup = setup
        self._most_calls = most_calls
        self._is_reference = is_reference
        self._observation = Observation(blank=True)
        self._prepared: dict[int, Callable[..., Any]] = {}
        self._leaves: dict[int, Tensor] = {}  # Those that a compiled call has been given.
        self._raised: Exception | None = None  # By a call, whether or not the script caught it.
        self._busy = False
        self.calls = 0
        self.next_call: tuple[Callable[..., Any], Any] | None = None

    def result(self) -> Run:
        backward, grad = torch.autograd.backward, torch.autograd.grad
        try:
            with (
                mock.patch.object(torch.autograd, "backward", self._differentiating(backward)),
                mock.patch.object(torch.autograd, "grad", self._differentiating(grad)),
            ):
                run_script(self._path, self._call)
        except _End:
            pass
        except (UserError, MemoryError):
            raise
        except Exception as error:
            # Once a call has been made, a failed check of the script's own is only its opinion.
            if self._is_reference and not (self.calls and isinstance(error, AssertionError)):
                lines = traceback.extract_tb(error.__traceback__)
                own = [each.lineno for each in lines if each.filename == str(self._path)]
                found = failure(error)
                return replace(found, message=f"line {own[-1] if own else 1}: {found.message}")
        if isinstance(self._raised, DispatchModeBug):
            raise RuntimeError(f"in a dispatch mode: {self._raised}") from self._raised
        if self._raised and not self._is_reference:
            found = failure(self._raised, errors=self._setup.errors or COMPILERS)
            return replace(found, call=self.calls)
        return self._observation

    def _call(self, compiled: Compiled, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        model, prepare = compiled.model, self._setup.prepare
        self.next_call = model, (args, kwargs)
        if compiled.number not in self._prepared:
            made = prepare(model, **compiled.options) if prepare else model
            self._prepared[compiled.number] = made
        function = self._prepared[compiled.number]
        results = self._made(lambda: function(*args, **kwargs))
        self.next_call = None
        owner = getattr(model, "__self__", model)
        modules = [each for each in (owner, *args) if isinstance(each, torch.nn.Module)]
        state = [each for module in modules for each in (*module.parameters(), *module.buffers())]
        inputs = tensors_of([args, kwargs])
        self._notes.values(Role.OUTPUT, leaves_of(results))
        self._notes.values(Role.INPUT, inputs)
        self._notes.values(Role.STATE, state)
        named = (*enumerate(args, 1), *kwargs.items())
        shown = {"the result": results, **{f"argument {name}": each for name, each in named}}
        data = {
            name: each
            for name, each in shown.items()
            if is_builtin_data(each) and not isinstance(each, Tensor)
        }
        for number, (name, value) in enumerate((data | reachable_data(model)).items()):
            self._notes.python(number, name, value)
        self._leaves |= {id(each): each for each in (*inputs, *state) if each.is_leaf}
        return self._finished(results)

    def _differentiating(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def differentiate(*args: Any, **kwargs: Any) -> Any:
            if self._busy or not self._leaves:
                return function(*args, **kwargs)
            self.next_call = None
            results = self._made(lambda: function(*args, **kwargs))
            wanted = [each for each in self._leaves.values() if each.requires_grad]
            given = results or [each.grad for each in wanted]
            # No gradient and a gradient of zeros mean the same.
            zeros = [None] * len(given) if results else map(torch.zeros_like, wanted)
            pairs = zip(given, zeros, strict=True)
            self._notes.values(
                Role.GRADIENT, (zero if each is None else each for each, zero in pairs)
            )
            return self._finished(results)

        return differentiate

    def _made(self, call: Callable[[], Any]) -> Any:
        if self._raised or self.calls >= self._most_calls:
            raise _End
        self._busy = True
        try:
            with self._setup.context():
                return call()
        except Exception as error:
            self._raised = error
            if self._is_reference:
                raise  # The script may expect it. Later calls are not judged.
            raise _End from None
        finally:
            self._busy = False

    def _finished(self, results: Any) -> Any:
        self._notes.random_state()
        self._observation.blank = False
        self.calls += 1
        return results

    @property
    def _notes(self) -> Notes:
        return Notes(self._observation, self._setup, self.calls)
