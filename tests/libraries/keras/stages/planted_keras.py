"""Real Keras, with faults planted in one backend each. A slope of a layer switches one on."""

import os
from dataclasses import replace
from pathlib import Path

from neuri.libraries.keras import KerasLibrary

# The backend of each fault of `LeakyReLU(negative_slope=...)`.
FAULTS = {
    0.11: ("torch", "value"),
    0.12: ("jax", "gradient"),
    0.13: ("tensorflow", "crash"),
    0.14: ("torch", "hang"),
    0.15: ("jax", "exception"),
    0.16: ("tensorflow", "limit"),
    0.17: ("tensorflow", "shape"),
    0.18: ("tensorflow", "compiled gradient"),
}
SLOPES = {fault: slope for slope, (_, fault) in FAULTS.items()}


def plant():
    import keras

    backend, ops = keras.backend.backend(), keras.ops
    leaky = keras.layers.LeakyReLU.call

    def faulty(self, inputs):
        result = leaky(self, inputs)
        where, fault = FAULTS.get(self.negative_slope, (None, None))
        if where != backend:
            return result
        if fault == "crash":
            os.abort()
        while fault == "hang":
            pass
        if fault == "exception":
            raise TypeError("a planted mistake")
        if fault == "limit":
            raise ValueError("this slope is not supported")
        if fault == "shape":
            return result[:, 1:]
        if fault == "value":
            return result + 0.01
        if fault == "compiled gradient" and hasattr(inputs, "numpy"):
            return result
        return 2 * result - ops.stop_gradient(result)

    keras.layers.LeakyReLU.call = faulty
    if backend == "tensorflow":
        huber = keras.losses.Huber.call
        keras.losses.Huber.call = lambda self, truth, found: 1.1 * huber(self, truth, found)
    if backend == "jax":
        update = keras.optimizers.Adagrad.update_step
        keras.optimizers.Adagrad.update_step = lambda self, gradient, weight, rate: update(
            self, gradient, weight, 2 * rate
        )
        build = keras.layers.BatchNormalization.build

        def forgetful(self, shape):
            self.momentum = 0.25 if self.momentum == 0.5 else self.momentum
            build(self, shape)

        keras.layers.BatchNormalization.build = forgetful


class PlantedKeras(KerasLibrary):
    def __init__(self):
        super().__init__()
        self.targets["impatient"] = replace(self.targets["keras"], time_limit=16)

    def executor(self, cache):
        executor = super().executor(cache)
        plant()
        return executor

    def environment(self, cache):
        return {"PYTHONPATH": str(Path(__file__).parents[4])}

    def reproducer(self, graph, claim):
        script, guard = super().reproducer(graph, claim), 'if __name__ == "__main__":\n'
        if guard not in script:
            return script.replace("\nx = ", f"\nfrom {__name__} import plant; plant()\nx = ", 1)
        return script.replace(guard, f"{guard}    from {__name__} import plant; plant()\n")


def observed_by_script(judge, script, voters):
    """In triage's worker: what a reproducer's `observe` returns in each voter's process."""
    return [judge.voters.ask(each.environment, _observe, script, 60) for each in voters]


def _observe(_, script):
    names = {"__name__": "reproducer"}
    exec(script, names)
    return names["observe"]()
