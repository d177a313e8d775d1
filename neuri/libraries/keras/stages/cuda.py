"""Keras's targets on a GPU. Importing this does not import Keras.

`keras` sets each backend on the GPU against itself on the CPU, so that the vote follows training
too. `keras.compiled` has both of its voters on the GPU.
"""

from collections.abc import Callable
from dataclasses import replace

from neuri import gpu
from neuri.gpu import VOTER_SUFFIX
from neuri.gpu.builds import has_cuda
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.plan import COMPILERS
from neuri.runtimes import onnx
from neuri.stages.target import Claim, Target, Voter

_HIDE = 'os.environ["CUDA_VISIBLE_DEVICES"] = ""'
_WAIT = "    keras.ops.convert_to_numpy(keras.ops.ones(1) + 1)  # Waits for the GPU.\n"


def target(on_cpu: Target) -> Target:
    if not on_cpu.panels:
        return on_cpu
    panels: dict[str, tuple[Voter, ...]]
    if on_cpu.name == "keras":
        panels = {
            name + VOTER_SUFFIX: (
                _voter(name, name, "cpu", True),
                _voter(name + VOTER_SUFFIX, name, "cuda"),
            )
            for name in backends.installed()
            if has_cuda(name)
        }
    else:
        panels = {
            name: tuple(_voter(each.name, COMPILERS[name], "cuda", each.trusted) for each in panel)
            for name, panel in on_cpu.panels.items()
            if has_cuda(COMPILERS[name])
        }
    return replace(on_cpu, variants=tuple(panels), panels=panels)


def _voter(name: str, backend: str, device: str, trusted: bool = False) -> Voter:
    return Voter(name, backends.environment(backend) | {gpu.VOTER_DEVICE: device}, trusted)


def reproducer(write: Callable[[Claim], str], claim: Claim) -> str:
    """Every backend takes a GPU that it sees, so a script needs to be told only where not to."""
    if claim.pipeline and claim.pipeline.stage in onnx.STAGES:
        return _setting([_HIDE], write(claim))
    lines = [f'os.environ["{name}"] = "{value}"' for name, value in gpu.ENVIRONMENT.items()]
    if claim.blame and any(each.endswith(VOTER_SUFFIX) for each in claim.blame.voters):
        voters = tuple(each.removesuffix(VOTER_SUFFIX) for each in claim.blame.voters)
        claim = claim._replace(blame=claim.blame._replace(voters=voters))
        if claim.kind.startswith("wrong"):
            lines += ["if sys.argv[1:]:  # The run that it is compared with.", f"    {_HIDE}"]
    return _setting(lines, write(claim)) + _WAIT


def _setting(lines: list[str], script: str) -> str:
    return script.replace("\n\nimport keras\n", "\n".join(["", *lines, "\nimport keras\n"]), 1)
