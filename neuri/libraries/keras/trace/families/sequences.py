"""Recurrent layers, and the wrappers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from neuri.libraries.keras.adapter import space, vocabulary
from neuri.libraries.keras.adapter.signatures import PREFIX
from neuri.libraries.keras.trace.families.sketch import SKETCHES, Sketch, family
from neuri.libraries.keras.trace.families.windows import convolved, window_choices
from neuri.rules.templates import Shape

_SEQUENCES, _STATE = {"return_sequences": "True"}, {"return_state": "True"}
_MOST_CONVOLVED_STEPS = 12  # Each step makes eight convolutions.


def _in_time(shape: Shape, steps: str = "t") -> Shape:
    return (shape[0], steps, *shape[1:])


def _unrolled(name: str, step: Sketch, returns: Mapping[str, str]) -> Sketch:
    """The layer that makes such a step for each slice of its input."""
    [state] = step.yields
    states = [state] * (1 + ("LSTM" in name)) * ("return_state" in returns)
    return replace(
        step,
        keywords={**step.keywords, **returns},
        tensors={"x": _in_time(step.tensors["x"])},
        yields=[_in_time(state) if "return_sequences" in returns else state, *states],
    )


@family("SimpleRNN GRU LSTM")
def recurrent(name: str) -> Iterator[Sketch]:
    step = Sketch({"units": "u"}, {"x": ("n", "c")}, [("n", "u")], ["u > 0"], [{"u": 3}])
    for returns in ({}, _SEQUENCES, _STATE, _SEQUENCES | _STATE):
        yield _unrolled(name, step, returns)
    whole = _unrolled(name, step, _SEQUENCES)
    states = ("h", "m")[: 1 + (name == "LSTM")]
    yield replace(
        whole,
        tensors={**whole.tensors, **dict.fromkeys(states, ("n", "v"))},
        requires=["u == v"],
        examples=[{"u": 3, "v": 3}],
        inputs=f"x, initial_state=[{', '.join(states)}]",
    )


@family("ConvLSTM#D")
def convolutional_recurrent(name: str) -> Iterator[Sketch]:
    for place, choices in enumerate(window_choices()):
        step = convolved(space.spatial_axes(name), choices, "f", filters="f")
        step = replace(step, requires=[*step.requires, f"t <= {_MOST_CONVOLVED_STEPS}"])
        for returns in ({}, _SEQUENCES, _STATE)[: 2 + (place == 0)]:
            yield _unrolled(name, step, returns)


def _wrapped(inner: str, sketch: Sketch, own: Mapping[str, str]) -> Sketch:
    keywords = {"layer": PREFIX + inner, **own, **sketch.arguments(PREFIX + inner)}
    return replace(sketch, keywords=keywords)


@family("Bidirectional")
def bidirectional(name: str) -> Iterator[Sketch]:
    for inner in space.RECURRENT:
        last, whole, *_ = SKETCHES[inner]()
        for sketch in (last, whole):
            [result] = sketch.yields
            joined = (*result[:-1], f"2 * {result[-1]}")
            yield replace(_wrapped(inner, sketch, {}), yields=[joined])
            for mode in vocabulary.choices("merge_mode")[1:] if "Conv" not in inner else ():
                merged = _wrapped(inner, sketch, {"merge_mode": f'"{mode}"' if mode else "None"})
                yield replace(merged, yields=[result] * (1 if mode else 2))


@family("TimeDistributed")
def time_distributed(name: str) -> Iterator[Sketch]:
    for inner in space.inner_layers(name):
        sketches = list(SKETCHES[inner]())
        for sketch in sketches[:-1] if inner == "Dense" else sketches[:1]:
            yield replace(
                _wrapped(inner, sketch, {}),
                tensors={"x": _in_time(sketch.tensors["x"], "steps")},
                yields=[_in_time(sketch.yields[0], "steps")],
                requires=[*sketch.requires, f"steps <= {3 if inner in space.RECURRENT else 32}"],
            )


@family("SpectralNormalization")
def spectral_normalisation(name: str) -> Iterator[Sketch]:
    for inner in space.inner_layers(name):
        sketches = list(SKETCHES[inner]())
        for sketch in sketches if inner == "Dense" else sketches[:1]:
            yield _wrapped(inner, sketch, {})
