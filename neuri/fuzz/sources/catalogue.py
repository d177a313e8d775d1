"""A library's rules and records as a supply of one-node graphs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain, zip_longest
from random import Random

from neuri._core import Rules, Space
from neuri.graph import Graph
from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import LayerSpace

# Once the library has refused this many calls that a rule accepted, the rule is tested alone.
_STRIKES = 4
_RETESTS = 8  # The fresh calls of that test.


class Catalogue:
    def __init__(self, rules: Rules, stated: LayerSpace | None = None) -> None:
        self.rules = rules
        self.space = Space(rules, stated)
        records: dict[str, list[int]] = defaultdict(list)
        symbolic: dict[str, list[int]] = defaultdict(list)
        for index in range(len(rules)):
            rule = rules[index]
            (records if rule.grade == "record" else symbolic)[rule.api].append(index)
        # Every API's first record comes before any second one, so a short campaign sees them all.
        interleaved = chain.from_iterable(zip_longest(*records.values()))
        self.records: list[int] = [index for index in interleaved if index is not None]
        self._symbolic = dict(symbolic)
        self._by_api = list(symbolic.values())
        self.wrong: set[int] = set()  # The rules that have been set aside.
        self._strikes: Counter[int] = Counter()

    @property
    def has_rules(self) -> bool:
        return bool(self._by_api)

    @property
    def apis_with_rules(self) -> list[str]:
        return list(self._symbolic)

    def forms_of(self, api: str) -> int:
        return len(self._symbolic.get(api, ()))

    def record(self, place: int) -> Graph | None:
        return self.rules.instance(self.records[place], 0, backward=True)

    def any_record(self, random: Random) -> Graph | None:
        return self.record(random.randrange(len(self.records))) if self.records else None

    def any_instance(self, random: Random) -> Graph | None:
        return self.instance(random.choice(random.choice(self._by_api)), random)

    def instance_of(self, api: str, random: Random) -> Graph | None:
        forms = self._symbolic.get(api)
        return self.instance(random.choice(forms), random) if forms else None

    def instance(self, index: int, random: Random) -> Graph | None:
        if index in self.wrong:
            return None
        # The solver prefers common dtypes, and each of the others has kernels of its own.
        row = random.randrange(self.rules[index].dtype_rows) if random.random() < 0.3 else None
        return self.rules.instance(index, random.getrandbits(64), row, random.random() < 0.5)

    def set_aside(self, index: int) -> None:
        if index not in self.wrong:
            self.wrong.add(index)
            self.rules.set_aside(index)

    def leave_out(self, lacks: Callable[[str], bool]) -> list[str]:
        """Sets aside all that is known of the APIs that the library lacks, and names them."""
        apis = [self.rules[index].api for index in range(len(self.rules))]
        absent = sorted(filter(lacks, set(apis)))
        for index, api in enumerate(apis):
            if api in absent:
                self.set_aside(index)
        self.records = [index for index in self.records if index not in self.wrong]
        return absent

    def strike(self, graph: Graph, node: int) -> int | None:
        """Counts a refusal against the node's rule. Returns that rule's index if a test is due."""
        index = self.rules.predict(graph)[node].rule
        if index is None:
            return None
        self._strikes[index] += 1
        return index if self._strikes[index] == _STRIKES else None

    def fails_alone(self, index: int, run: Callable[[Graph], Result]) -> bool:
        """Whether the rule is wrong, and not just the values that other nodes gave it."""
        calls = filter(None, (self.rules.instance(index, seed) for seed in range(_RETESTS)))
        return sum(run(call).outcome is not Outcome.VALID for call in calls) > _RETESTS / 2
