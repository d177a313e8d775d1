"""Python branch coverage of chosen packages, reported to the collector of native sites."""

import importlib.machinery
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType

import numpy as np

from neuri.coverage._arcs import Marks, Recorder
from neuri.coverage._native import Collector
from neuri.coverage.instrument import bind, instrument


class Tracer:
    """Instruments the modules under `folders` as they are imported, so make it before they are.

    Nothing is recorded outside `recording`, and no trace function or frame hook is ever set.
    """

    def __init__(self, folders: Sequence[Path], collector: Collector) -> None:
        self._collector = collector
        self._recorder = Recorder()
        self._finder = _Finder(folders, self._recorder)
        # Not `getattr`, which makes a lazy module load.
        self.missed = sorted(
            name
            for name, module in list(sys.modules.items())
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


_real_path = cache(os.path.realpath)


class _Finder:
    def __init__(self, folders: Sequence[Path], recorder: Recorder) -> None:
        self._prefixes = tuple(os.path.join(folder.resolve(), "") for folder in folders)
        self._recorder = recorder

    def watches(self, path: str | None) -> bool:
        if not path:
            return False
        folder, name = os.path.split(os.path.abspath(path))
        return os.path.join(_real_path(folder), name, "").startswith(self._prefixes)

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
            spec.loader = _Loader(name, spec.origin, self._recorder)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    """Neither reads nor writes `__pycache__`, which other processes trust."""

    def __init__(self, name: str, path: str, recorder: Recorder) -> None:
        super().__init__(name, path)
        self._recorder = recorder

    def get_code(self, fullname: str) -> CodeType:
        code, arcs, first_site = instrument(Path(self.path))
        return bind(code, self.path, Marks.of(self._recorder, first_site, len(arcs)))
