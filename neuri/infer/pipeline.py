"""An inference from end to end: traces become records, and then rules."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neuri.errors import UserError
from neuri.infer.folder import Folder
from neuri.infer.tasks import Job, Product, Seed, Task, list_suites, perform
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue
from neuri.process import Death, Pool, RemoteError, Server
from neuri.rules.spec import RuleFile
from neuri.rules.survey import matches

# Called with a phase, its finished tasks and all its tasks.
Progress = Callable[[str, int, int], None]


@dataclass
class Summary:
    entries: dict[str, int] = field(default_factory=dict)  # By file.
    findings: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # By suite or operator.
    resumed: int = 0  # Tasks that an earlier run had finished.
    probes: int = 0
    cpu_seconds: float = 0.0  # Of the tasks, resumed ones included.


class _Run:
    def __init__(self, pool: Pool, folder: Folder, progress: Progress) -> None:
        self.summary = Summary()
        self._pool, self._folder, self._progress = pool, folder, progress

    def phase(self, name: str, tasks: Sequence[Task]) -> dict[str, Product]:
        """Does the tasks that are not yet done, and writes their file."""
        done = {task.topic: saved for task in tasks if (saved := self._folder.saved(task))}
        self.summary.resumed += len(done)
        self._progress(name, len(done), len(tasks))
        left = [task for task in tasks if task.topic not in done]
        for task, product in self._pool.map(perform, left, seconds=None):
            if isinstance(product, Death):
                raise RemoteError(f"the job for {task.topic} died: {product}\n{product.stderr}")
            self._folder.save(task, product)
            done[task.topic] = product
            self._progress(name, len(done), len(tasks))
        products = {task.topic: done[task.topic] for task in tasks}
        rules, summary = RuleFile(), self.summary
        for topic, product in products.items():
            rules.extend(product.rules)
            summary.findings = sorted({*summary.findings, *(f.id for f in product.findings)})
            summary.probes += product.probes
            summary.cpu_seconds += product.cpu_seconds
            if product.problem:
                summary.problems[topic] = product.problem
        self._folder.write_rules(name, rules)
        summary.entries[name] = sum(not text.startswith("options") for text in set(rules.entries))
        return products


def infer(
    library: Library,
    catalogue: Catalogue,
    out: Path,
    *,
    apis: Sequence[str] = (),
    scripts: Sequence[Path] = (),
    own_samples: bool = True,
    jobs: int = 1,
    progress: Progress = lambda phase, done, total: None,
) -> Summary:
    """Learns from the library's `own_samples` and from `scripts`, which may be graphs too."""

    def is_called(api: str, name: str) -> bool:
        operator = catalogue.operator(api)
        spelt = (spelling.api for spelling in catalogue.spellings(operator))
        return any(matches(each, name) for each in (api, operator, *spelt))

    def wanted(api: str) -> bool:
        return not apis or any(is_called(api, name) for name in apis)

    def insist_on_each(known: Sequence[str]) -> None:
        for name in apis:
            if not any(is_called(api, name) for api in known):
                raise UserError(f"there is no call of {name} to learn from. Give one with --trace.")

    folder = Folder(out, library.name, library.version() or "")
    with Server(Job, library, catalogue) as server, Pool(server, jobs) as pool:
        run = _Run(pool, folder, progress)
        suites = _suites(pool) if own_samples else {}
        if not scripts:  # Before any file of an earlier run is replaced.
            insist_on_each([*suites.values(), *catalogue.families()])
        tasks = [Task("records", suite) for suite, api in suites.items() if wanted(api)]
        tasks += [Task("records", str(path), path.resolve()) for path in dict.fromkeys(scripts)]
        seeds: dict[str, list[Seed]] = defaultdict(list)
        for topic, product in run.phase("records", tasks).items():
            for seed in product.seeds if catalogue.is_studied(topic) else ():
                seeds[seed.operator].append(seed)
        members = [api for api in catalogue.families() if library.allows(api)]
        members = [api for api in members if own_samples or catalogue.operator(api) in seeds]
        insist_on_each([*suites.values(), *seeds, *members])
        known: dict[str, RuleFile] = defaultdict(RuleFile)
        tasks = [Task("families", api) for api in members if wanted(api)]
        for api, product in run.phase("families", tasks).items():
            known[catalogue.operator(api)].extend(product.rules)
        tasks = [
            Task("inferred", operator, None, tuple(own), known[operator])
            for operator, own in seeds.items()
            if wanted(operator)
        ]
        run.phase("inferred", tasks)
    return run.summary


def _suites(pool: Pool) -> dict[str, str]:
    [(_, suites)] = pool.map(list_suites, [None], seconds=None)
    if isinstance(suites, Death):
        raise RemoteError(f"a job died: {suites}\n{suites.stderr}")
    return suites
