"""A comparison's folder: its terms, and a file for each trial that has ended."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from neuri.errors import UserError
from neuri.files import write_whole
from neuri.measure.compare.meter import Meter, Trial
from neuri.measure.cover.measurement import Measurement, read_saved
from neuri.store.lock import claim

_FORMAT = 1
_TERMS = "comparison.json"
# Trials can be compared only while these stay the same.
_FIXED = {
    "target": "target",
    "budget": "time",
    "build": "build of the library",
    "kernels": "ATEN_CPU_CAPABILITY",
    "corpus": "corpus",
    "rules": "set of rules",
}
_MOST_POINTS = 400


@dataclass(frozen=True)
class Terms:
    target: str
    budget: float  # CPU seconds of each trial.
    unit: str
    library: str
    build: str
    kernels: str
    corpus: list[str]
    rules: list[str]
    seeds: int
    sides: dict[str, str]  # Their labels, by name.


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def exists(self) -> bool:
        return (self.root / _TERMS).is_file()

    def terms(self) -> Terms:
        path = self.root / _TERMS
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields.pop("format")) > _FORMAT:
                raise UserError(f"{path} has format {version}, which needs a newer neuri")
            return Terms(**fields)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path} is damaged: {error}") from error

    @contextmanager
    def claimed(self, terms: Terms) -> Iterator[None]:
        """Sides and seeds add to those of earlier runs, and the sides asked for come first."""
        with claim(self.root, "comparison", self.root / _TERMS):
            terms = self._merged(terms) if self.exists else terms
            write_whole(self.root / _TERMS, json.dumps({"format": _FORMAT, **asdict(terms)}))
            yield

    def _merged(self, terms: Terms) -> Terms:
        earlier = self.terms()
        changed = [name for key, name in _FIXED.items() if vars(earlier)[key] != vars(terms)[key]]
        changed += [
            f"command for {name}"
            for name, label in terms.sides.items()
            if earlier.sides.get(name, label) != label and self._has_trials(name, earlier.seeds)
        ]
        if changed:
            raise UserError(f"{self.root} has another {changed[0]}. Choose another --out.")
        rest = {name: label for name, label in earlier.sides.items() if name not in terms.sides}
        return replace(terms, seeds=max(terms.seeds, earlier.seeds), sides=terms.sides | rest)

    def _has_trials(self, side: str, seeds: int) -> bool:
        return any(self.file(side, seed, ".cover").exists() for seed in range(1, seeds + 1))

    def file(self, side: str, seed: int, suffix: str) -> Path:
        return self.root / "trials" / f"{side}-{seed}{suffix}"

    def save(self, side: str, seed: int, meter: Meter, trial: Trial) -> None:
        facts = {
            "cpu_seconds": trial.cpu_seconds,
            "tests": trial.tests,
            "growth": _thin(trial.curve),
        }
        library, draft = meter.library, self.file(side, seed, ".new")
        Measurement(library.name, library.version(), meter.numbering, trial.sites, facts).save(
            draft
        )
        draft.replace(self.file(side, seed, ".cover"))

    def trial(self, side: str, seed: int) -> Trial | str | None:
        """The reason if it failed, and None if it has not ended."""
        if (path := self.file(side, seed, ".cover")).exists():
            header, sites = read_saved(path)
            facts = header["facts"]
            return Trial(sites, facts["growth"], facts["cpu_seconds"], facts["tests"])
        path = self.file(side, seed, ".failed")
        return path.read_text(errors="replace") if path.exists() else None


def _thin(curve: Sequence[tuple[float, int]]) -> list[tuple[float, int]]:
    return list(curve[:: -(len(curve) // _MOST_POINTS + 1)][::-1])
