"""What triage learns about a new fault after it has named it. None of this changes an id."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from neuri._core import Rules
from neuri.oracle.verdict import STUCK
from neuri.triage.examination import Examination
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.generalisation import Generalisation
from neuri.triage.identity import same_fault
from neuri.triage.location import Location, locate, with_fewest_settings
from neuri.triage.validity import doubt

# CPU seconds after which no further experiment starts: with a code generator, and elsewhere.
_CODE_GENERATOR_SECONDS, _SECONDS = 10.0, 3.0
_GENERALISING = 0.6  # Of those, the share that the ordinary form may take.


@dataclass(frozen=True)
class Diagnosis:
    fault: Fault  # In the form that is reported.
    needs: tuple[str, ...] = ()
    freedoms: tuple[str, ...] = ()  # What it shows with too.
    location: Location = field(default_factory=Location)
    examination: Examination = field(default_factory=Examination)
    doubt: str = ""  # Why its arguments may be invalid.


def diagnoses(
    executor: RemoteExecutor,
    rules: Rules,
    fault: Fault,
    limit: float,
    deadline: Callable[[float], Callable[[], bool]],
) -> Iterator[Diagnosis]:
    """That of the ordinary form, and then that of the reduced one, if the first is not confirmed.

    The caller adds the examination, which reuses the run that confirms the fault.
    """
    target = executor.library.targets[fault.target]
    seconds = (
        _CODE_GENERATOR_SECONDS if fault.pipeline and fault.pipeline.stage.remainder else _SECONDS
    )
    # A try of a hang takes its whole limit, and one of a vote runs every voter.
    if fault.kind in STUCK or target.panels:
        yield Diagnosis(fault, doubt=doubt(executor, rules, fault, limit))
        return
    in_time, soon = deadline(seconds), deadline(seconds * _GENERALISING)
    fault = with_fewest_settings(executor, fault, limit, soon)
    general = Generalisation(executor, rules, fault, limit, in_time if fault.parts else soon)
    general.run()
    # The ordinary form may have come upon another fault, in an earlier stage or in another part.
    has_slipped = general.fault is not fault and _shows_earlier(executor, general.fault, limit)
    location = None if has_slipped else locate(executor, general.fault, limit, in_time)
    if location:
        general.try_other_floats()
        yield Diagnosis(
            general.fault,
            tuple(general.needs),
            tuple(general.freedoms),
            location,
            doubt=doubt(executor, rules, general.fault, limit),
        )
    if location is None or general.fault is not fault:
        location = Location(tuple(sorted(fault.parts)))
        yield Diagnosis(fault, location=location, doubt=doubt(executor, rules, fault, limit))


def _shows_earlier(executor: RemoteExecutor, fault: Fault, limit: float) -> bool:
    target = executor.library.targets[fault.target]
    if (pipeline := fault.pipeline) is None or target.eager:
        return False
    for stage in target.stages[: target.stages.index(pipeline.stage)]:
        [verdict] = executor.judge(
            target.name, pipeline._replace(stage=stage), [fault.graph], limit
        )
        if same_fault(fault.verdict, verdict):
            return True
    return False
