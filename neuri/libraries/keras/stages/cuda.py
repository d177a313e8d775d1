"""Tells a reproducer which of its runs use the GPU. Every backend takes a GPU that it sees."""

from collections.abc import Callable

from neuri import gpu
from neuri.gpu import VOTER_SUFFIX
from neuri.stages.stage import Claim

_HIDE = 'os.environ["CUDA_VISIBLE_DEVICES"] = ""'
_WAIT = "    keras.ops.convert_to_numpy(keras.ops.ones(1) + 1)  # Waits for the GPU.\n"


def reproducer(write: Callable[[Claim], str], claim: Claim) -> str:
    """`write` gives the script for a machine without a GPU."""
    if claim.pipeline and not claim.pipeline.stage.uses_gpu:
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
