"""What a graph's plan asks of a Keras model. The executor and its reproducers read it alike."""

from typing import NamedTuple

from neuri.graph.program import Call, Program, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.common import recipes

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
# The ways to compile a training step, and the backend of each. JAX has no other way to train.
COMPILERS = {"tf.function": "tensorflow", "tf.xla": "tensorflow", "torch.compile": "torch"}


class Update(NamedTuple):
    optimizer: str
    rate: float


class PlannedCall(NamedTuple):
    step: int  # Of the plan. The calls of a step share their inputs and their optimiser.
    loss: str | None = None  # None is inference.
    update: Update | None = None


def optimizer_of(step: Call) -> str:
    """The class in `keras.optimizers` that a `train` step uses."""
    return str(step.kwargs.get("optimizer", OPTIMIZERS[0]))


def calls(program: Program) -> list[PlannedCall]:
    planned = []
    for index, step in enumerate(program.plan):
        loss = None if step.name == "forward" else step.kwargs.get("loss", LOSSES[0])
        if step.name == "train":
            count, rate = recipes.training(step)
            update = Update(optimizer_of(step), float(rate))
            planned += [PlannedCall(index, loss, update)] * count
        else:
            planned.append(PlannedCall(index, loss))
    return planned


def has_gradient(kind: TensorType) -> bool:
    """No loss is defined for other results, such as an empty one."""
    return "float" in kind.dtype and 0 not in kind.shape


class Edge(NamedTuple):
    """One use of a tensor. Its gradient is what that reader alone sends back."""

    reader: int | None  # A node, or else the loss.
    tensor: int


def edges(program: Program) -> list[Edge]:
    """Gradients are numbered as these are, and then go on with the model's weights."""
    uses = [Edge(index, t) for index, node in enumerate(program.nodes) for t in inputs_of(node)]
    return list(dict.fromkeys(uses + [Edge(None, tensor) for tensor in program.returns]))


def problem(program: Program) -> str | None:
    """Why the plan may not run: it names a loss or an optimiser that is not allow-listed."""
    for step in program.plan:
        for key, choices in (("loss", LOSSES), ("optimizer", OPTIMIZERS)):
            if (name := step.kwargs.get(key, choices[0])) not in choices:
                return f"unknown {key} {name!r}. The choices are {', '.join(choices)}"
    return None
