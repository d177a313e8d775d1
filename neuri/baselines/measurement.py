"""What `neuri cover` has measured, as a file that can be shown again or compared with another."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuri.coverage import Numbering, Progress, Sites
from neuri.errors import UserError

_FORMAT = 1


@dataclass(frozen=True)
class Measurement:
    library: str
    version: str | None
    numbering: Numbering
    sites: Sites
    facts: dict[str, Any]  # Of the replay or the command, as the JSON has them.

    def save(self, path: Path) -> None:
        header = {
            "format": _FORMAT,
            "library": self.library,
            "version": self.version,
            "files": [str(file) for file in self.numbering.files],
            "numbering": self.numbering.identity,
            "facts": self.facts,
        }
        try:
            with path.open("wb") as file:
                np.savez_compressed(file, header=json.dumps(header), sites=self.sites)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: Path, progress: Progress | None = None) -> Self:
        try:
            with zipfile.ZipFile(path), np.load(path) as arrays:
                header, sites = json.loads(arrays["header"].item()), arrays["sites"]
            if header["format"] > _FORMAT:
                raise UserError(f"{path} has format {header['format']}, which needs a newer neuri")
            files, identity = [Path(each) for each in header["files"]], header["numbering"]
            library, version, facts = header["library"], header["version"], header["facts"]
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is not a file from `neuri cover --out`") from error
        numbering = Numbering.of(files, progress, with_llvm=True)
        if numbering.identity != identity:
            reason = numbering.unavailable or "the library or neuri has changed since"
            raise UserError(f"the sites in {path} cannot be named: {reason}. Measure again.")
        return cls(library, version, numbering, sites, facts)


def compare(a: Measurement, b: Measurement) -> dict[str, Sites]:
    if a.numbering.identity != b.numbering.identity:
        raise UserError("the two must be of one build of one library, with the same --watch")
    return {
        "both": np.intersect1d(a.sites, b.sites),
        "only_a": np.setdiff1d(a.sites, b.sites),
        "only_b": np.setdiff1d(b.sites, a.sites),
    }
