"""Reverse mode, forward mode and finite differences must give the same derivatives.

Element i of result k is the derivative of the model's result k by the i-th differentiated argument,
along a random direction and summed with random weights.
"""

from collections.abc import Sequence

from neuri.graph.program import Program, Source
from neuri.libraries.common import source_arrays
from neuri.libraries.common.recipes import wants_grad
from neuri.libraries.tf.relations.base import WAYS, Features, TensorFlowRelation
from neuri.libraries.tf.short.script import ShortScript
from neuri.stages.observation import Array, Observation, Place
from neuri.stages.relation import Cleared, Sides, Way

INEXACT = "error of finite differences"
NO_DERIVATIVE = "no derivative at this point"
DECLARED = "a gradient that is declared not to be the derivative"
NO_TANGENT = "forward mode gives no derivative"
_MARGIN = 2.0


class Reverse(TensorFlowRelation):
    name = "reverse-mode"
    quantity = "derivative"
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

    def short_statements(self, script: ShortScript) -> list[str] | None:
        """By TensorFlow's own checker, which moves one element at a time."""
        wide = script.widen()
        watched = {name: each for name, each in script.inputs.items() if wants_grad(each)}
        if any(map(_is_hermitian, watched.values())):
            return None  # An op may rely on that, so two elements have to move together.
        if any(each.type.dtype in ("float16", "bfloat16") for each in watched.values()):
            return None
        self._prepare(script, [*watched])
        variables, call = ", ".join(watched), f"{script.function}({script.arguments}){script.index}"
        is_whole = variables == script.arguments and not script.index
        function = script.function if is_whole else f"lambda {variables}: {call}"
        return self._check(function, [*watched], *((1e-6, 1e-4) if wide else (2e-3, 1e-2)))

    def _prepare(self, script: ShortScript, watched: list[str]) -> None:
        """Sets the function to differentiate."""

    def _check(self, function: str, watched: list[str], step: float, tolerance: float) -> list[str]:
        checking = f"tf.test.compute_gradient({function}, [{', '.join(watched)}], delta={step})"
        return [
            f"gradients, differences = {checking}",
            "for actual, expected in zip(gradients, differences):\n"
            f"    np.testing.assert_allclose(actual, expected, rtol={tolerance}, atol={tolerance})",
        ]

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        import numpy as np

        from neuri.libraries.tf.relations.ways.comparing import derivative_tolerance
        from neuri.libraries.tf.relations.ways.smoothness import Mark

        expected, actual = (each.values[place].data for each in (sides.expected, sides.actual))
        with np.errstate(invalid="ignore", over="ignore"):
            allowed = derivative_tolerance(expected) * (1 + np.abs(expected))
            excess = np.abs(actual - expected) - _MARGIN * allowed
        yield INEXACT, excess <= 0
        marks = _result(sides, place, "marks", f", forward={not self.is_numerical}")
        if marks is not None:
            yield NO_DERIVATIVE, marks & Mark.KINK > 0
            yield DECLARED, marks & (Mark.DECLARED | Mark.OWN * self.is_numerical) > 0
            yield NO_TANGENT, marks & Mark.NO_TANGENT > 0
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

    def _check(self, function: str, watched: list[str], step: float, tolerance: float) -> list[str]:
        """Along one direction, the weighted sum of the tangents is that of the gradients."""
        point, like = f"[{', '.join(watched)}]", "tf.cast(tf.random.normal({0}.shape), {0}.dtype)"
        inner = "tf.math.real(tf.reduce_sum(tf.math.conj({}) * {}))"
        return [
            "tf.random.set_seed(0)",
            f"point, function = {point}, {function}",
            f"tangents = [{like.format('p')} for p in point]",
            "forward = tf.autodiff.ForwardAccumulator(point, tangents)",
            "with forward, tf.GradientTape() as tape:"
            "\n    tape.watch(point)\n    result = function(*point)",
            f"weights = {like.format('result')}",
            'gradients = tape.gradient(result, point, weights, unconnected_gradients="zero")',
            f"expected = sum({inner.format('p', 'q')} for p, q in zip(gradients, tangents))",
            f"""actual = {inner.format("weights", 'forward.jvp(result, "zero")')}""",
            f"np.testing.assert_allclose(actual, expected, rtol={tolerance}, atol={tolerance})",
        ]


class SecondOrder(Reverse):
    name = "second-order"
    quantity = "second derivative"

    def ways(self, program: Program | None) -> Sequence[Way]:
        gradient = f"gradient_of({_arguments(program)})"
        names = "differences of the gradient", "reverse over reverse mode", "a smaller step"
        return [
            Way(name, way.wrap.format(gradient))
            for name, way in zip(names, super().ways(program), strict=True)
        ]

    def subject(self, place: Place) -> str:
        return f"the derivative of gradient {place.number}"

    def _prepare(self, script: ShortScript, watched: list[str]) -> None:
        number, script.number = script.number, 0
        script.differentiate(watched[number])


def _is_hermitian(source: Source) -> bool:
    import numpy as np

    dtype, shape = source.type
    if len(shape) < 2 or shape[-1] != shape[-2] or (shape[-1] < 2 and "complex" not in dtype):
        return False
    values = source_arrays.values_of(source).astype(complex)
    return bool(np.allclose(values, values.swapaxes(-1, -2).conj(), 1e-3))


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
