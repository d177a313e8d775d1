"""The pieces of an inference. Each runs in a job process, and gives a result that can be saved."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random

from neuri.graph import Graph
from neuri.infer import options, worker
from neuri.infer.calibrate import Calibrator
from neuri.infer.executor import Finding, GaveUp, QueryExecutor
from neuri.infer.forms import read_case
from neuri.infer.records import Sample, make_records, make_samples
from neuri.infer.respell import respell
from neuri.infer.study import Study
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue, Trace
from neuri.process import Channel, Death
from neuri.rules.spec import RuleFile, RuleSpec

_FAMILY_DRAWS = 5  # Beside one at each edge. The other ranks of a template check it too.


@dataclass(frozen=True)
class Seed:
    """A sample as it is saved between the phases."""

    operator: str
    graph: str
    needs: list[int]
    shapes_vary: bool
    valid: bool


@dataclass(frozen=True)
class Task:
    phase: str  # records, families or inferred: the name of the rule file that it adds to.
    topic: str  # A suite or a script for records, and an operator in the other phases.
    script: Path | None = None
    seeds: tuple[Seed, ...] = ()
    known: RuleFile = field(default_factory=RuleFile)

    @property
    def name(self) -> str:
        return self.script.name if self.script else self.topic


@dataclass
class Product:
    rules: RuleFile = field(default_factory=RuleFile)
    seeds: list[Seed] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    problem: str = ""  # Why the task was cut short.
    probes: int = 0
    cpu_seconds: float = 0.0


class Job:
    """The state of a job process. Each fork starts an executor of its own."""

    def __init__(self, library: Library, catalogue: Catalogue) -> None:
        self._made_of = library, catalogue

    @cached_property
    def executor(self) -> QueryExecutor:
        return QueryExecutor(*self._made_of)


def list_suites(job: Job, channel: Channel, _: None) -> dict[str, str]:
    return job.executor.suites()


def perform(job: Job, channel: Channel, task: Task) -> Product:
    executor, product = job.executor, Product()
    executor.start_task()
    started = time.process_time() + executor.cpu_seconds()
    rules: list[RuleSpec] = []
    try:
        _PHASES[task.phase](executor, task, rules, product)
    except GaveUp:
        product.problem = "it crashed or hung too often"
    product.rules.extend(RuleFile.of(rules))
    product.findings, product.probes = list(executor.findings.values()), executor.queries
    product.cpu_seconds = time.process_time() + executor.cpu_seconds() - started
    return product


def _records(executor: QueryExecutor, task: Task, rules: list[RuleSpec], product: Product) -> None:
    events = executor.trace_script(task.script) if task.script else executor.trace_suite(task.topic)

    def traces() -> Iterable[Trace]:
        for event in events:
            if isinstance(event, Death):
                product.problem = f"tracing ended with a {event}"
            else:
                stripped = options.without(event.node, executor.catalogue.options(event.node.api))
                yield event._replace(node=stripped)

    samples = make_samples(executor, traces())
    product.seeds = [_saved(executor, sample) for sample in samples]
    rules += make_records(executor, samples)


def _saved(executor: QueryExecutor, sample: Sample) -> Seed:
    graph = Graph(worker.program(executor.library.name, sample.form, sample.query)).text()
    operator, valid = executor.catalogue.operator(sample.form.api), sample.outputs is not None
    return Seed(operator, graph, sorted(sample.needs), sample.shapes_vary, valid)


def _restored(seed: Seed) -> Sample:
    form, query = read_case(Graph.parse(seed.graph).program())
    return Sample(form, query, frozenset(seed.needs), seed.shapes_vary, () if seed.valid else None)


def _families(executor: QueryExecutor, task: Task, rules: list[RuleSpec], product: Product) -> None:
    random = Random(task.topic)
    calibrator = Calibrator(executor, random)
    with suppress(GaveUp):  # What was measured still stands, and the next query gives up again.
        for template in executor.catalogue.families()[task.topic]():
            calibrator.add(template, _FAMILY_DRAWS)
    rules += calibrator.results()
    product.rules.entries += options.measure(executor, rules, random)
    rules += respell(executor, list(rules), random)


def _inferred(executor: QueryExecutor, task: Task, rules: list[RuleSpec], product: Product) -> None:
    study = Study(executor, task.known, Random(task.topic))
    try:
        study.run([_restored(seed) for seed in task.seeds])
    finally:
        rules += study.rules


_PHASES = {"records": _records, "families": _families, "inferred": _inferred}
