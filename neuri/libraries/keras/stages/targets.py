"""What is known of Keras's targets without importing it."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.plan import COMPILERS
from neuri.libraries.keras.stages import cuda, export
from neuri.libraries.keras.stages.export_target import TARGET
from neuri.stages.target import Target, Tuning, Voter


@functools.cache
def _version(backend: str) -> str:
    for distribution in (backend, f"{backend}-cpu"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    return "unknown"


def _targets(installed: list[str]) -> Iterable[Target]:
    def voter(backend: str) -> Voter:
        return Voter(backend, backends.environment(backend), version=_version(backend))

    yield Target(
        "keras.eager", ("eager",), (), 60, Tuning(weight=10, usual_seconds=0.01, batch_size=64)
    )
    # The time limits leave room for starting a process for each backend.
    yield Target(
        "keras",
        ("backends",),
        ("default",),
        360,
        Tuning(
            weight=60, usual_seconds=0.3, batch_size=8, has_limits=True, most_nodes=5, batched=False
        ),
        panels={"default": tuple(map(voter, installed))},
    )
    panels = {
        name: (voter(backend)._replace(trusted=True), voter(backend)._replace(name=name))
        for name, backend in COMPILERS.items()
        if backend in installed
    }
    yield Target(
        "keras.compiled",
        ("compiled",),
        tuple(panels),
        960,
        Tuning(weight=15, usual_seconds=1, batch_size=4, most_nodes=5, batched=False),
        panels=panels,
    )
    if not export.missing():
        yield TARGET


def targets(gpu: bool) -> dict[str, Target]:
    return {
        each.name: cuda.target(each) if gpu else each for each in _targets(backends.installed())
    }
