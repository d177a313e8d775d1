"""What a graph's plan asks of a Keras model. The harness and its reproducers read it alike."""

from typing import NamedTuple

from neuri.program import Program

# Classes of `keras.losses`, and the labels that suit each, as `standalone.labels` names them.
LABELS = {
    "MeanSquaredError": "real",
    "MeanAbsoluteError": "real",
    "MeanAbsolutePercentageError": "positive",
    "MeanSquaredLogarithmicError": "positive",
    "SquaredHinge": "signs",
    "CategoricalHinge": "one-hot",
    "LogCosh": "real",
    "Huber": "real",
    "CategoricalCrossentropy": "one-hot",
    "BinaryCrossentropy": "bits",
    "KLDivergence": "probabilities",
    "Poisson": "positive",
    "CosineSimilarity": "real",
}
LOSSES = tuple(LABELS)
OPTIMIZERS = ("SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam")

_STEPS, _RATE = 2, 0.1


class Update(NamedTuple):
    optimizer: str
    rate: float


class PlannedCall(NamedTuple):
    loss: str | None = None  # None is inference.
    update: Update | None = None


def calls(program: Program) -> list[PlannedCall]:
    planned = []
    for step in program.plan:
        loss = step.kwargs.get("loss", LOSSES[0])
        if step.name == "train":
            optimizer = step.kwargs.get("optimizer", OPTIMIZERS[0])
            update = Update(optimizer, float(step.kwargs.get("rate", _RATE)))
            planned += [PlannedCall(loss, update)] * step.kwargs.get("steps", _STEPS)
        else:
            planned.append(PlannedCall(loss if step.name == "backward" else None))
    return planned


def problem(program: Program) -> str | None:
    """Why the plan may not run: it names a loss or an optimiser that is not allow-listed."""
    for step in program.plan:
        for key, choices in (("loss", LOSSES), ("optimizer", OPTIMIZERS)):
            if (name := step.kwargs.get(key, choices[0])) not in choices:
                return f"unknown {key} {name!r}. The choices are {', '.join(choices)}"
    return None
