"""What an exception of one backend means in a vote."""

import re
import traceback

from neuri.graph.outcome import Outcome
from neuri.libraries.keras.adapter.execution import classify
from neuri.stages.observation import Failure, Step

# Further words in which one backend declares a limit that the others do not have.
_DECLARED_LIMIT = re.compile(
    r"not (yet |currently )?(support|implement)|currently (only|supported)"
    r"|only .* (is|are) supported|not in the list of allowed values",
    re.IGNORECASE,
)
_FUNCTION_NODE = re.compile(r"\{\{function_node .*?\}\} ")  # How TensorFlow opens its errors.


def failure(error: Exception, call: int = 0, step: Step | None = None) -> Failure:
    """Raises the error again if it is ours."""
    result = classify(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_keras = [each for each in frames if each.f_globals.get("__name__", "").startswith("keras.")]
    declared = _DECLARED_LIMIT.search(result.message) is not None
    return Failure(
        _FUNCTION_NODE.sub("", result.message),
        origin=in_keras[-1].f_code.co_name if in_keras else "",
        unsupported=result.outcome is Outcome.UNSUPPORTED or declared,
        internal=result.outcome is Outcome.FAULT,
        call=call,
        step=step,
    )
