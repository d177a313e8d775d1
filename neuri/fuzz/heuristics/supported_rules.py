"""The rules without the operators that a target has refused, for generation to draw on.

If a target has a third of the operators, it takes one in 250 graphs of five random ones.
"""

from collections.abc import Callable, Collection

from neuri._core import Rules
from neuri.fuzz.heuristics.support import Support

# Loading the rules again is the only way to take a rule back, and costs as much as a few compiles.
_REDEEMED_PER_LOAD = 4
_MOST_LACKING = 0.9  # With more left out, the rest may not make a graph.


class SupportedRules:
    def __init__(self, load: Callable[[], Rules], support: Support) -> None:
        self._load = load
        self._support = support
        self._rules = load()
        self._apis = [self._rules[index].api for index in range(len(self._rules))]
        self._left_out: set[str] = set()

    def current(self, wrong: Collection[int]) -> Rules | None:
        """Without the `wrong` rules too. None while that would leave all operators, or too few."""
        every = set(self._apis)
        lacking = set(filter(self._support.lacks, every))
        if not lacking or len(lacking) > _MOST_LACKING * len(every):
            return None
        if len(self._left_out - lacking) >= _REDEEMED_PER_LOAD:
            self._rules, self._left_out = self._load(), set()
        self._left_out |= lacking
        for index, api in enumerate(self._apis):
            if api in lacking or index in wrong:
                self._rules.set_aside(index)
        return self._rules
