"""Python branch coverage of chosen packages, reported to the collector of native sites."""

import importlib.machinery
import mmap
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

import numpy as np

from neuri.coverage._arcs import Marks, Recorder
from neuri.coverage._native import Collector
from neuri.coverage.instrument import bind, instrument


class Tracer:
    """Instruments the modules under `folders` as they are imported, so make it before they are.

    Nothing is recorded outside `recording`, and no trace function or frame hook is ever set.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        collector: Collector,
        marked: Mapping[Path, Sequence[int]] | None = None,
    ) -> None:
        """The `marked` lines are numbered in order. Their files may be outside the folders."""
        self._collector = collector
        self._recorder = Recorder()
        self._marker = Recorder()
        lines, first = {}, 0
        for path, own in (marked or {}).items():
            lines[_real_name(str(path))] = _Lines(own, Marks.of(self._marker, first, len(own)))
            first += len(own)
        self._finder = _Finder(folders, self._recorder, lines, _Loader)
        # A copy, as a thread or a finalizer may import meanwhile, even inside `list(items())`.
        # Not `getattr`, which makes a lazy module load.
        self.missed = sorted(
            name
            for name, module in sys.modules.copy().items()
            if type(module) is ModuleType and self._finder.watches(vars(module).get("__file__"))
        )
        """The modules that had been imported already, and will report nothing."""
        sys.meta_path.insert(0, self._finder)

    def close(self) -> None:
        """Leaves later imports alone."""
        sys.meta_path.remove(self._finder)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The arcs that any thread takes meanwhile are hits of the collector once this ends."""
        outer, self._recorder.recording = self._recorder.recording, True
        try:
            yield
        finally:
            self._recorder.recording = outer
            arcs = np.array(self._recorder.drain(), np.uint32)
            self._collector.record(arcs + np.uint32(self._collector.native_sites))

    @contextmanager
    def marking(self, marks: set[int]) -> Iterator[None]:
        """Adds the numbers of the marked lines that run meanwhile, even if they have before."""
        self._marker.recording = True
        try:
            yield
        finally:
            self._marker.recording = False
            marks.update(self._marker.drain())


def trace_into(file: Path, folders: Sequence[Path]) -> None:
    """From now on, each arc under `folders` sets its byte in the file, unless an import takes it.

    Any number of processes may share the file, and one that dies loses nothing.
    """
    with file.open("r+b") as opened:
        recorder = Recorder(mmap.mmap(opened.fileno(), 0))
    recorder.recording = True
    sys.meta_path.insert(0, _Finder(folders, recorder, {}, _PausingLoader))


class _Lines(NamedTuple):
    numbers: Sequence[int] = ()
    marks: Marks | None = None


_real_path = cache(os.path.realpath)


def _real_name(path: str) -> str:
    """Only its folder is resolved, as a file may be a link to one outside."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(_real_path(folder), name)


class _Finder:
    def __init__(
        self,
        folders: Sequence[Path],
        recorder: Recorder,
        lines: dict[str, _Lines],
        loader: "type[_Loader]",
    ) -> None:
        self._loader = loader
        self._prefixes = tuple(os.path.join(folder.resolve(), "") for folder in folders)
        self._recorder = recorder
        self._lines = lines
        # Each marked file, and what its module is called in its folder.
        self._marked = {*lines, *(x.removesuffix(".py").removesuffix("/__init__") for x in lines)}

    def watches(self, path: str | None) -> bool:
        if not path:
            return False
        name = _real_name(path)
        return name in self._marked or os.path.join(name, "").startswith(self._prefixes)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        tail = name.rpartition(".")[2]
        if not any(self.watches(os.path.join(entry, tail)) for entry in path or sys.path):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None or not self.watches(spec.origin):
            return None
        if isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            lines = self._lines.get(_real_name(spec.origin), _Lines())
            spec.loader = self._loader(name, spec.origin, self._recorder, lines)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    """Neither reads nor writes `__pycache__`, which other processes trust."""

    def __init__(self, name: str, path: str, recorder: Recorder, lines: _Lines) -> None:
        super().__init__(name, path)
        self._lines = lines
        self._recorder = recorder

    def get_code(self, fullname: str) -> CodeType:
        code, arcs, first_site = instrument(Path(self.path), self._lines.numbers)
        marks = Marks.of(self._recorder, first_site, len(arcs))
        return bind(code, self.path, marks, self._lines.marks)


class _PausingLoader(_Loader):
    def exec_module(self, module: ModuleType) -> None:
        outer, self._recorder.recording = self._recorder.recording, False
        try:
            super().exec_module(module)
        finally:
            self._recorder.recording = outer
