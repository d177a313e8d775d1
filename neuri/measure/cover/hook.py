"""Arms a library in somebody else's Python, as soon as it has been imported.

`measure_command` copies this file into a folder on PYTHONPATH as `sitecustomize.py`, beside its
settings. The command may run in another environment, so it needs numpy and nothing of neuri but
the extension, which it loads by path. Only Python arcs need neuri itself.
"""

import atexit
import functools
import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

_FOLDER = os.path.dirname(__file__)
_EXTENSION = "neuri.coverage._native"


def _note(kind: str, text: str = "") -> None:
    # The folder is gone if this process has outlived the command.
    with suppress(OSError), open(os.path.join(_FOLDER, kind), "a") as file:
        print(text, file=file)


def _load(spec: Any) -> ModuleType:
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Watcher:
    """An import hook that finds nothing by itself."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._collector: Any = None
        self._importing = 0  # How many of the watched packages are being imported.
        self._armed = 0
        self._folders = settings["folders"]  # Those that are still to be traced.
        atexit.register(self._stop)  # The first to be registered is the last to run.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._settings["packages"]:
            return None
        if self._folders:
            self._trace()
        if not self._settings["maps"]:
            return None
        others: list[Any] = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = self.arming_after(spec.loader.exec_module, starts=True)
        return spec

    def _trace(self) -> None:
        from pathlib import Path

        folders, self._folders = [Path(each) for each in self._folders], []
        try:
            from neuri.coverage.tracer import trace_into
        except ImportError as error:
            _note("problems", f"Python arcs need neuri in {sys.executable} ({error})")
        else:
            trace_into(Path(_FOLDER, "arcs"), folders)
            _note("armed")

    def arming_after(self, load: Callable[..., Any], starts: bool = False) -> Callable[..., Any]:
        """Wraps a function that may load a watched file."""

        @functools.wraps(load)
        def load_and_arm(*arguments: Any, **options: Any) -> Any:
            self._importing += 1
            try:
                result = load(*arguments, **options)
            finally:
                self._importing -= 1
            if not self._importing and (starts or self._collector is not None):
                self._arm()
            return result

        return load_and_arm

    def _arm(self) -> None:
        self._importing += 1  # The collector's own imports.
        try:
            reason = self._start() if self._collector is None else self._collector.arm_loaded()
        except (ImportError, OSError) as error:
            reason = f"{sys.executable} cannot load the collector ({error})"
        finally:
            self._importing -= 1
        if reason:
            _note("problems", reason)
        if self._collector is not None and self._collector.armed_modules > self._armed:
            self._armed = self._collector.armed_modules
            _note("armed")

    def _start(self) -> Any:
        import ctypes

        import numpy as np

        extension = self._settings["extension"]
        if not extension.endswith(importlib.machinery.EXTENSION_SUFFIXES[0]):
            return f"{sys.executable} is not the version of Python that neuri runs on"
        native = sys.modules.get(_EXTENSION) or _load(
            importlib.util.spec_from_file_location(_EXTENSION, extension)
        )
        maps = [
            (
                name,
                np.memmap(cached, np.uint32, "r", offset, count),
                np.memmap(cached, np.uint8, "r", offset + 4 * count, count),
                has_edges,
            )
            for name, cached, offset, count, has_edges in self._settings["maps"]
        ]
        # The ways in which Python loads a file later on.
        loader: Any = importlib.machinery.ExtensionFileLoader
        loader.exec_module = self.arming_after(loader.exec_module)
        ctypes.CDLL.__init__ = self.arming_after(ctypes.CDLL.__init__)  # type: ignore[method-assign]
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTRAP])
        self._collector = native.Collector(
            native.SiteSet(os.path.join(_FOLDER, "sites")), direct=True
        )
        return self._collector.arm(maps)

    def _stop(self) -> None:
        """Static destructors count no more than the initialisers do."""
        if self._collector is not None:
            if self._collector.reclaim_signal():
                _note("problems", "the command replaced the SIGTRAP handler")
            self._collector.close()


def _install() -> None:
    with open(os.path.join(_FOLDER, "settings.json")) as file:
        sys.meta_path.insert(0, _Watcher(json.load(file)))
    # The environment's own sitecustomize, which this one hides.
    rest = sys.path[sys.path.index(_FOLDER) + 1 :]
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize", rest):
        _load(hidden)


if __name__ == "sitecustomize":
    _install()
