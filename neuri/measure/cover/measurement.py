"""What `neuri cover` has measured, as a file that can be shown again or compared with another."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuri.coverage import Numbering, Progress, Sites
from neuri.coverage.site_map import Layer
from neuri.errors import UserError

_FORMAT = 1
_KEYS = ("library", "version", "files", "numbering", "with_llvm", "with_edges", "facts")


@dataclass(frozen=True)
class Measurement:
    library: str
    version: str | None
    numbering: Numbering
    sites: Sites
    facts: dict[str, Any]  # Of the replay or the command, as the JSON has them.

    @property
    def arcs(self) -> Sites:
        """The Python arcs among the sites, numbered from the first of them."""
        first = np.uint32(self.numbering.native_sites)
        return self.sites[self.sites >= first] - first

    def save(self, path: Path) -> None:
        header = {
            "format": _FORMAT,
            "library": self.library,
            "version": self.version,
            "files": [str(file) for file in self.numbering.files],
            "numbering": self.numbering.identity,
            "with_llvm": self.numbering.with_llvm,
            "with_edges": self.numbering.with_edges,
            "facts": self.facts,
        }
        try:
            with path.open("wb") as file:
                np.savez_compressed(file, header=json.dumps(header), sites=self.sites)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: Path, progress: Progress | None = None) -> Self:
        header, sites = read_saved(path)
        files = [Path(each) for each in header["files"]]
        numbering = Numbering.of(files, progress, header["with_llvm"], header["with_edges"])
        if numbering.identity != header["numbering"]:
            reason = numbering.unavailable or "the library or neuri has changed since"
            raise UserError(f"the sites in {path} cannot be named: {reason}. Measure again.")
        return cls(header["library"], header["version"], numbering, sites, header["facts"])


def read_saved(path: Path) -> tuple[dict[str, Any], Sites]:
    """A saved measurement's header and sites, which needs no library."""
    try:
        with zipfile.ZipFile(path), np.load(path) as arrays:
            header, sites = json.loads(arrays["header"].item()), arrays["sites"]
        if header["format"] > _FORMAT:
            raise UserError(f"{path} has format {header['format']}, which needs a newer neuri")
        return {key: header[key] for key in _KEYS}, sites
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a file from `neuri cover --out`") from error


def compare(a: Measurement, b: Measurement) -> dict[str, Sites]:
    own = [[m.identity for m in each.numbering.maps if m.layer is Layer.OWN] for each in (a, b)]
    if own[0] != own[1]:
        raise UserError("the two must be of one build of one library, with the same --watch")
    return overlap(a.sites, b.sites)


def overlap(a: Sites, b: Sites) -> dict[str, Sites]:
    return {
        "both": np.intersect1d(a, b),
        "only_a": np.setdiff1d(a, b),
        "only_b": np.setdiff1d(b, a),
    }
