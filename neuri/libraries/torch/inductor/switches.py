"""Switches off one pattern, pass, lowering or decomposition of `torch.compile`, in this process."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from neuri.libraries.torch.inductor import compat
from neuri.libraries.torch.inductor.pattern_hits import label
from neuri.libraries.torch.inductor.workarounds import CONFIG
from neuri.stages.stage import Parts

# `aten.add.Tensor` and the node `add_1` are both `add`.
_OPERATOR = re.compile(r"(?:(?:aten|prims)::|<OpOverload\(op='\w+\.|^)(\w+?)(?:_\d+)?\b")


@contextmanager
def without(part: str | None) -> Iterator[Parts]:
    """See `Stage.without`. A lowering that is off falls back to the eager kernel."""
    switches = _Switches(part)
    parts: Parts = []
    with ExitStack() as patches:
        for owner, name, replacement in switches.hooks() if compat.SWITCHES.available else ():
            patches.enter_context(mock.patch.object(owner, name, replacement))
        if part and part.startswith(CONFIG):
            name, _, value = part.partition(" = ")
            setting = compat.Settings(f"trying {part}", {name: ast.literal_eval(value)})
            patches.enter_context(setting.applied())
        try:
            yield parts
        finally:
            parts += switches.used()


class _Switches:
    def __init__(self, off: str | None) -> None:
        self._off = off
        self._used: dict[str, list[str]] = {
            kind: [] for kind in ("pattern", "pass", "lowering of", "decomposition of")
        }

    def used(self) -> Parts:
        """Switching off a decomposition also avoids those that it calls, so they come before it."""
        *groups, decompositions = (list(dict.fromkeys(each)) for each in self._used.values())
        return [*filter(None, groups), *([each] for each in reversed(decompositions))]

    def hooks(self) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
        yield compat.find(compat.BISECTOR), "disable_subsystem", self._is_disabled
        observer = compat.find(compat.PASS_OBSERVER)
        for name in "apply_gm_pass", "apply_graph_pass":
            yield observer, name, self._pass(getattr(observer, name))
        for kind in compat.find(compat.PATTERN_ENTRY).__subclasses__():
            yield kind, "apply", self._pattern(kind.apply)

    def _uses(self, kind: str, name: str) -> bool:
        """Notes a part, and says whether it is on."""
        self._used[kind].append(part := f"the {kind} {name}")
        return part != self._off

    def _is_disabled(self, _: str, subsystem: str, describe: Callable[[], str] = str) -> bool:
        kind = {"lowerings": "lowering of", "decomposition": "decomposition of"}.get(subsystem)
        operator = _OPERATOR.search(describe()) if kind else None
        return bool(kind and operator and not self._uses(kind, operator[1]))

    def _pass(self, apply: Callable[..., Any]) -> Callable[..., Any]:
        def switched(observer: Any, function: Any) -> Any:
            if f"the pass {observer.passname}" == self._off:
                return None
            before, patterns = str(observer.gm.graph), len(self._used["pattern"])
            result = apply(observer, function)
            # A pass that applies patterns has their switches.
            if patterns == len(self._used["pattern"]) and str(observer.gm.graph) != before:
                self._uses("pass", observer.passname)
            return result

        return switched

    def _pattern(self, apply: Callable[..., Any]) -> Callable[..., Any]:
        def switched(entry: Any, *arguments: Any) -> Any:
            return apply(entry, *arguments) if self._uses("pattern", label(entry)) else None

        return switched
