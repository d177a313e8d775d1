"""Which parts of a library the covered sites lie in."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from neuri.coverage import Numbering, Sites
from neuri.coverage.elf import open_binary

_REST = "Other"

# The first mark found in a function's source file or mangled name decides. Searching all of the
# name puts a template with the code that instantiated it. Other libraries are divided by file.
_PARTS = {
    "torch": {
        "at::native, AVX2 kernels": [".AVX2.cpp", "4AVX2"],
        "at::native, AVX-512 kernels": [".AVX512.cpp", "6AVX512"],
        "at::native, scalar kernels": [".DEFAULT.cpp", "7DEFAULT"],
        "Functionalization, torch.func": ["17functionalization", "9functorch"],
        "TorchScript and tracing": ["5torch3jit", "9TraceType"],
        "Autograd": ["5torch8autograd", "15ADInplaceOrView"],
        "at::native, general": ["2at6native"],
        "Other at and c10": ["2at", "3c10"],
    }
}


class Part(NamedTuple):
    name: str
    sites: int
    total: int


def divide(library: str, numbering: Numbering, sites: Sites) -> list[Part]:
    """The parts that have any site, the most reached first."""
    names = {mark: name for name, marks in _PARTS.get(library, {}).items() for mark in marks}
    reached: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for site_map, addresses in numbering.locate(np.sort(sites)):
        if site_map.is_llvm:
            continue
        if not names:
            reached[site_map.path.name] += len(addresses)
            totals[site_map.path.name] += len(site_map)
            continue
        with open_binary(site_map.path) as binary:
            functions = binary.functions()
        bounds = np.array([(function.start, function.end) for function in functions], np.uint32)
        hits = np.diff(np.searchsorted(addresses, bounds)).ravel().tolist()
        sizes = np.diff(np.searchsorted(site_map.addresses, bounds)).ravel().tolist()
        for function, hit, size in zip(functions, hits, sizes, strict=True):
            text = (function.source + function.name).decode("latin-1")
            mark = next(filter(text.__contains__, names), "")
            name = names.get(mark, _REST)
            reached[name] += hit
            totals[name] += size
    return [
        Part(name, count, totals[name]) for name, count in reached.most_common() if totals[name]
    ]
