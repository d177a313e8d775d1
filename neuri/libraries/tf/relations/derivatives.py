"""Reverse mode, forward mode and finite differences must give the same derivatives.

Element i of result k is the derivative of the model's result k by the i-th differentiated argument,
along a random direction and summed with random weights.
"""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.libraries.common.recipes import wants_grad
from neuri.libraries.tf.relations.base import WAYS, Features, TensorFlowRelation
from neuri.stages.observation import Array, Observation, Place
from neuri.stages.relation import Cleared, Sides, Way

INEXACT = "error of finite differences"
NO_DERIVATIVE = "no derivative at this point"
DECLARED = "a gradient that is declared not to be the derivative"
_MARGIN = 2.0


class Reverse(TensorFlowRelation):
    name = "reverse-mode"
    helpers = (f"{WAYS}.derivatives", f"{WAYS}.smoothness")
    assertion = "assert_same_derivative"
    is_numerical = True  # Whether the reference is finite differences.

    def suits(self, features: Features) -> bool:
        return features.is_function and features.case.backward and bool(features.case.watched)

    def ways(self, program: Program | None) -> Sequence[Way]:
        # Forward mode is no third opinion here, as TensorFlow derives it from the same gradients.
        arguments = _arguments(program)
        return (
            Way("central differences", f"differences({arguments})"),
            Way("reverse mode", f"reverse_mode({arguments})"),
            Way("a smaller step", f"differences({arguments}, ahead=0.3, behind=0.3)"),
        )

    def subject(self, place: Place) -> str:
        return f"the derivative of {place}"

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        import numpy as np

        from neuri.libraries.tf.relations.ways.comparing import derivative_tolerance
        from neuri.libraries.tf.relations.ways.smoothness import Mark

        expected, actual = (each.values[place].data for each in (sides.expected, sides.actual))
        with np.errstate(invalid="ignore", over="ignore"):
            allowed = derivative_tolerance(expected) * (1 + np.abs(expected))
            excess = np.abs(actual - expected) - _MARGIN * allowed
        yield INEXACT, excess <= 0
        if (marks := _result(sides, place, "marks")) is not None:
            yield NO_DERIVATIVE, marks & Mark.KINK > 0
            yield DECLARED, marks & (Mark.DECLARED | Mark.OWN * self.is_numerical) > 0
        ahead, behind = (
            _result(sides, place, "differences", steps)
            for steps in (", ahead=1, behind=0", ", ahead=0, behind=0.5")
        )
        if ahead is not None and behind is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                spread = np.abs(ahead - behind)
            yield NO_DERIVATIVE, ~np.isfinite(spread)
            yield INEXACT, excess <= _MARGIN * spread


class Forward(Reverse):
    """Its reference is reverse mode, so that one wrong gradient is not reported twice."""

    name = "forward-mode"
    is_numerical = False

    def ways(self, program: Program | None) -> Sequence[Way]:
        differences, reverse, _ = super().ways(program)
        return reverse, Way("forward mode", f"forward_mode({_arguments(program)})"), differences


class SecondOrder(Reverse):
    name = "second-order"

    def ways(self, program: Program | None) -> Sequence[Way]:
        gradient = f"gradient_of({_arguments(program)})"
        names = "differences of the gradient", "reverse over reverse mode", "a smaller step"
        return [
            Way(name, way.wrap.format(gradient))
            for name, way in zip(names, super().ways(program), strict=True)
        ]

    def subject(self, place: Place) -> str:
        return f"the derivative of gradient {place.number}"


def _arguments(program: Program | None) -> str:
    """Of a model file, every inexact input is differentiated."""
    if program is None:
        return "{}, watched=None"
    return f"{{}}, watched={[n for n, each in enumerate(program.sources) if wants_grad(each)]}"


def _result(sides: Sides, place: Place, helper: str, options: str = "") -> Array | None:
    """What another helper gives for the arguments of the reference's."""
    arguments = sides.ways[0].wrap.partition("(")[2].removesuffix(")")
    run = sides.run(Way(helper, f"{helper}({arguments}{options})"))
    return run.values[place].data if isinstance(run, Observation) else None


RELATIONS = (Reverse(), SecondOrder(), Forward())
