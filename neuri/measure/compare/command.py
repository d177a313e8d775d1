"""A trial of any command. Its tests cannot be replayed, so all that it runs counts."""

from pathlib import Path

from neuri.errors import UserError
from neuri.measure.compare.meter import Meter, Trial
from neuri.measure.compare.sides import OPINFO, Side
from neuri.measure.cover.command import measure_command


def command_trial(meter: Meter, side: Side, seed: int, budget: float) -> Trial:
    if side.name == OPINFO and meter.target != "torch.eager":
        raise UserError("the OpInfo baseline is for torch.eager")
    command = [
        word.replace("{seed}", str(seed)).replace("{seconds}", f"{budget:.0f}")
        for word in side.command
    ]
    folders = meter.library.python_folders() if meter.counts_arcs else []
    result = measure_command(meter.numbering, command, cpu_limit=budget, python_folders=folders)
    if result.problems:
        raise UserError(f"part of it was not measured: {result.problems[0]}")
    if result.exit_status and result.cpu_seconds < budget:
        raise UserError(
            f"{Path(command[0]).name} ended with status {result.exit_status} "
            f"after {result.cpu_seconds:.0f} CPU seconds"
        )
    curve = [(point.cpu_seconds, point.sites) for point in result.curve]
    return Trial(result.sites, curve, result.cpu_seconds, None)
