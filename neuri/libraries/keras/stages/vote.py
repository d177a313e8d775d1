"""`keras` and `keras.compiled`: votes among backends, and between a backend and its compilers.

On a GPU, `keras` sets each backend there against itself on the CPU, so that the vote follows
training too. `keras.compiled` has both of its voters on the GPU.
"""

from collections.abc import Mapping

from neuri import gpu
from neuri.gpu.builds import has_cuda
from neuri.graph.program import Program
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.plan import COMPILERS
from neuri.libraries.keras.stages.eager import Eager
from neuri.libraries.keras.stages.reproducer import reproducer
from neuri.process.installed import package_version
from neuri.stages.stage import Claim, Voter
from neuri.stages.target import Target, Tuning


class Vote(Eager):
    """The oracle has each voter's executor run the case, in a process of its own."""

    def __init__(
        self, name: str, panels: Mapping[str, tuple[Voter, ...]], install: str | None
    ) -> None:
        super().__init__(name)
        self.panels = panels
        self._install = install

    def missing(self) -> str | None:
        return self._install

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        if claim.blame is None:
            return super().reproducer(program, claim, device)
        return reproducer(program, claim, claim.blame)


def targets(on_gpu: bool) -> tuple[Target, Target]:
    return _among_backends(on_gpu), _against_compilers(on_gpu)


def _among_backends(on_gpu: bool) -> Target:
    installed = backends.installed()
    panels = {"default": tuple(_voter(name, name) for name in installed)}
    if on_gpu:
        panels = {
            name + gpu.VOTER_SUFFIX: (
                _voter(name, name, "cpu", trusted=True),
                _voter(name + gpu.VOTER_SUFFIX, name, "cuda"),
            )
            for name in filter(has_cuda, installed)
        }
    install = None
    if len(installed) < 2:
        install = f"pip install {_absent()[-1]} (it compares two or three backends)"
    tuning = Tuning(
        weight=60, usual_seconds=0.3, batch_size=8, batched=False, most_nodes=5, has_limits=True
    )
    # The time limits here and below leave room for starting a process for each backend.
    return Target("keras", (Vote("backends", panels, install),), tuple(panels), 360, tuning)


def _against_compilers(on_gpu: bool) -> Target:
    device = "cuda" if on_gpu else None
    usable = {name: each for name, each in COMPILERS.items() if each in backends.installed()}
    panels = {
        name: (_voter(backend, backend, device, trusted=True), _voter(name, backend, device))
        for name, backend in usable.items()
        if not on_gpu or has_cuda(backend)
    }
    vote = Vote("compiled", panels, None if usable else f"pip install {_absent()[0]}")
    tuning = Tuning(weight=15, usual_seconds=1, batch_size=4, batched=False, most_nodes=5)
    return Target("keras.compiled", (vote,), tuple(panels), 960, tuning)


def _absent() -> list[str]:
    return [name for name in backends.VOTERS if name not in backends.installed()]


def _voter(name: str, backend: str, device: str | None = None, trusted: bool = False) -> Voter:
    environment = backends.environment(backend) | ({gpu.VOTER_DEVICE: device} if device else {})
    return Voter(
        name, environment, trusted, package_version(backend, f"{backend}-cpu") or "unknown"
    )
