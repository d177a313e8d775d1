"""The pieces of an inference. Each runs in a job process, and gives a result that can be saved."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from neuri.graph import Graph
from neuri.infer import bench, options
from neuri.infer.calibrate import Calibrator
from neuri.infer.forms import read_case
from neuri.infer.lab import Finding, GaveUp, Lab
from neuri.infer.records import Sample, make_records, make_samples
from neuri.infer.respell import respell
from neuri.infer.study import Study
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue, Trace
from neuri.process import Channel, Death
from neuri.rules.entry import Entry, RuleFile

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
    phase: str  # records, families or inferred, as the file that it adds to.
    subject: str  # A suite or a script, or else an operator.
    script: Path | None = None
    seeds: tuple[Seed, ...] = ()
    known: RuleFile = field(default_factory=RuleFile)

    @property
    def name(self) -> str:
        return self.script.name if self.script else self.subject


@dataclass
class Product:
    rules: RuleFile = field(default_factory=RuleFile)
    seeds: list[Seed] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    problem: str = ""  # Why the task was cut short.
    probes: int = 0
    cpu_seconds: float = 0.0


class Job:
    """The state of a job process. Each fork starts a lab of its own."""

    def __init__(self, library: Library, catalogue: Catalogue) -> None:
        self._made_of = library, catalogue
        self._lab: Lab | None = None

    @property
    def lab(self) -> Lab:
        self._lab = self._lab or Lab(*self._made_of)
        return self._lab


def list_suites(job: Job, channel: Channel, _: None) -> dict[str, str]:
    return job.lab.suites()


def perform(job: Job, channel: Channel, task: Task) -> Product:
    lab, product = job.lab, Product()
    lab.start_task()
    started = time.process_time() + lab.cpu_seconds()
    entries: list[Entry] = []
    try:
        _PHASES[task.phase](lab, task, entries, product)
    except GaveUp:
        product.problem = "it crashed or hung too often"
    product.rules.extend(RuleFile.of(entries))
    product.findings, product.probes = list(lab.findings.values()), lab.probes
    product.cpu_seconds = time.process_time() + lab.cpu_seconds() - started
    return product


def _records(lab: Lab, task: Task, entries: list[Entry], product: Product) -> None:
    events = lab.trace_script(task.script) if task.script else lab.trace_suite(task.subject)

    def traces() -> Iterable[Trace]:
        for event in events:
            if isinstance(event, Death):
                product.problem = f"tracing ended with a {event}"
            else:
                stripped = options.without(event.node, lab.catalogue.options(event.node.api))
                yield event._replace(node=stripped)

    samples = make_samples(lab, traces())
    product.seeds = [_saved(lab, sample) for sample in samples]
    entries += make_records(lab, samples)


def _saved(lab: Lab, sample: Sample) -> Seed:
    graph = Graph(bench.program(lab.library.name, sample.form, sample.probe)).text()
    operator, valid = lab.catalogue.operator(sample.form.api), sample.outputs is not None
    return Seed(operator, graph, sorted(sample.needs), sample.shapes_vary, valid)


def _restored(seed: Seed) -> Sample:
    form, probe = read_case(Graph.parse(seed.graph).program())
    return Sample(form, probe, frozenset(seed.needs), seed.shapes_vary, () if seed.valid else None)


def _families(lab: Lab, task: Task, entries: list[Entry], product: Product) -> None:
    random = Random(task.subject)
    calibrator = Calibrator(lab, random)
    with suppress(GaveUp):  # What was measured still stands, and the next probe gives up again.
        for template in lab.catalogue.families()[task.subject]():
            calibrator.add(template, _FAMILY_DRAWS)
    entries += calibrator.results()
    product.rules.entries += options.measure(lab, entries, random)
    entries += respell(lab, list(entries), random)


def _inferred(lab: Lab, task: Task, entries: list[Entry], product: Product) -> None:
    study = Study(lab, task.known, Random(task.subject))
    try:
        study.run([_restored(seed) for seed in task.seeds])
    finally:
        entries += study.entries


_PHASES = {"records": _records, "families": _families, "inferred": _inferred}
