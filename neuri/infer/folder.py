"""The folder that an inference writes: rule files, findings, and finished tasks to resume from."""

import hashlib
import json
import lzma
import re
from dataclasses import asdict
from pathlib import Path

from neuri.errors import UserError
from neuri.infer.lab import Finding
from neuri.infer.tasks import Product, Seed, Task
from neuri.rules.entry import RuleFile


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all, so that an interrupted run can resume."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error


class Folder:
    def __init__(self, path: Path, library: str, version: str) -> None:
        self.path = path
        self._library, self._version = library, version
        self._work = path / "work" / f"{library}-{version}"

    def _place(self, task: Task) -> Path:
        """A task is done again once anything that it starts from has changed."""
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
                _write(
                    folder / "stack.txt",
                    f"{finding.api}: {finding.cause}\n\n{finding.stack}\n".encode(),
                )
                _write(folder / "case.graph", finding.graph.encode())
        _write(self._place(task), json.dumps(asdict(product)).encode())

    def write_rules(self, name: str, rules: RuleFile) -> None:
        text = rules.text(self._library, self._version)
        _write(self.path / f"{name}.rules.xz", lzma.compress(text.encode()))
