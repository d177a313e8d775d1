"""The folder that an inference writes: rule files, findings, and finished tasks to resume from."""

import hashlib
import json
import lzma
import re
from dataclasses import asdict
from pathlib import Path

from neuri.files import Output
from neuri.infer.executor import Finding
from neuri.infer.tasks import Product, Seed, Task
from neuri.rules.spec import RuleFile

_PHASES = ("records", "families", "inferred")
# A task's file is named by a hash of the task, so one that is there is ours, and damaged.
_WORK = Output("a finished task", lambda path: True)
_EVIDENCE = Output("a file of this finding")


class Folder:
    def __init__(self, path: Path, library: str, version: str) -> None:
        self.path = path
        self._library, self._version = library, version
        self._work = path / "work" / f"{library}-{version}"
        self._rules = Output(f"a file from `neuri infer {library}`", self._holds_rules)
        for phase in _PHASES:
            self._rules.require(path / f"{phase}.rules.xz")

    def _place(self, task: Task) -> Path:
        """The task's file. Its name hashes the task's inputs, so a changed task is done again."""
        script = task.script.read_bytes() if task.script else b""
        inputs = repr((task.name, script, task.seeds, task.known.entries))
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
        name = re.sub(r"[^\w.]", "_", task.name)[-80:]
        return self._work / task.phase / f"{name}-{digest}.json"

    def saved(self, task: Task) -> Product | None:
        """None if the task is still to do, or its file is damaged."""
        try:
            fields = json.loads(self._place(task).read_bytes())
            fields["rules"] = RuleFile(**fields["rules"])
            fields["seeds"] = [Seed(**seed) for seed in fields["seeds"]]
            fields["findings"] = [Finding(**finding) for finding in fields["findings"]]
            return Product(**fields)
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self, task: Task, product: Product) -> None:
        for finding in product.findings:
            folder = self.path / "findings" / finding.id
            if not (folder / "case.graph").exists():
                stack = f"{finding.api}: {finding.cause}\n\n{finding.stack}\n"
                _EVIDENCE.try_write(folder / "stack.txt", stack)
                _EVIDENCE.write(folder / "case.graph", finding.graph)
        _WORK.write(self._place(task), json.dumps(asdict(product)))

    def write_rules(self, name: str, rules: RuleFile) -> None:
        text = rules.text(self._library, self._version)
        self._rules.write(self.path / f"{name}.rules.xz", lzma.compress(text.encode()))

    def _holds_rules(self, path: Path) -> bool:
        try:
            with lzma.open(path) as file:
                words = file.readline(200).split()
        except (lzma.LZMAError, EOFError):
            return False
        return words[:1] == [b"neuri-rules"] and words[2:3] == [self._library.encode()]
