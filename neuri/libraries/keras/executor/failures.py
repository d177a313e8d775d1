"""Turns an exception of one backend into a `Failure`."""

import traceback

from neuri.graph.outcome import Outcome
from neuri.libraries.keras.adapter.network import classify
from neuri.libraries.tf.data.errors import tidy
from neuri.stages.observation import Failure, TracedStep


def failure(error: Exception, call: int = 0, step: TracedStep | None = None) -> Failure:
    """Raises the error again if it is ours."""
    result = classify(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_keras = [each for each in frames if each.f_globals.get("__name__", "").startswith("keras.")]
    return Failure(
        tidy(result.message),
        origin=in_keras[-1].f_code.co_name if in_keras else "",
        unsupported=result.outcome is Outcome.UNSUPPORTED,
        internal=result.outcome is Outcome.FAULT,
        call=call,
        step=step,
    )
