"""Arms a library in somebody else's Python, as soon as it has been imported.

`measure_command` copies this file into a folder on PYTHONPATH as `sitecustomize.py`, beside its
settings. The command may run in another environment, so it needs numpy and nothing of neuri but
the extension, which it loads by path.
"""

import atexit
import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
from types import ModuleType
from typing import Any

_FOLDER = os.path.dirname(__file__)
_EXTENSION = "neuri.coverage._native"


def _note(kind: str, text: str = "") -> None:
    with open(os.path.join(_FOLDER, kind), "a") as file:
        print(text, file=file)


def _load(spec: Any) -> ModuleType:
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Watcher:
    """An import hook that finds nothing by itself."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._probe: Any = None
        atexit.register(self._stop)  # The first to be registered is the last to run.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._settings["package"]:
            return None
        others: list[Any] = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_arm(module: ModuleType) -> None:
                execute(module)
                try:
                    reason = self._arm(module)
                except (ImportError, OSError) as error:
                    reason = f"{sys.executable} cannot load the probe ({error})"
                _note("problems" if reason else "armed", reason or "")

            spec.loader.exec_module = execute_and_arm
        return spec

    def _arm(self, package: ModuleType) -> Any:
        import numpy as np

        extension = self._settings["extension"]
        if not extension.endswith(importlib.machinery.EXTENSION_SUFFIXES[0]):
            return f"{sys.executable} is not the version of Python that neuri runs on"
        native = sys.modules.get(_EXTENSION) or _load(
            importlib.util.spec_from_file_location(_EXTENSION, extension)
        )
        files = [
            (
                os.path.join(package.__path__[0], name),
                np.load(os.path.join(_FOLDER, f"addresses{number}.npy"), mmap_mode="r"),
                np.load(os.path.join(_FOLDER, f"bytes{number}.npy"), mmap_mode="r"),
            )
            for number, name in enumerate(self._settings["files"])
        ]
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTRAP])
        self._probe = native.Probe(native.SiteSet(os.path.join(_FOLDER, "sites")), direct=True)
        return self._probe.arm(files)

    def _stop(self) -> None:
        """Static destructors count no more than the initialisers do."""
        if self._probe is not None:
            if self._probe.reclaim_signal():
                _note("problems", "the command replaced the SIGTRAP handler")
            self._probe.close()


def _install() -> None:
    with open(os.path.join(_FOLDER, "settings.json")) as file:
        sys.meta_path.insert(0, _Watcher(json.load(file)))
    # The environment's own sitecustomize, which this one hides.
    rest = sys.path[sys.path.index(_FOLDER) + 1 :]
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize", rest):
        _load(hidden)


if __name__ == "sitecustomize":
    _install()
