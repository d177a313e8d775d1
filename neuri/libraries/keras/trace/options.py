"""The values to try for each keyword that leaves a layer's types as they are."""

from neuri.graph.program import Argument
from neuri.libraries.keras.adapter import space
from neuri.libraries.keras.adapter.signatures import PREFIX, is_option

_RATES = (0.0, 0.1, 0.25, 0.4, 0.5, 0.75)
_MOMENTA = (0.0, 0.1, 0.5, 0.9, 0.99, 0.999)
_PENALTIES = (0.0, 1e-4, 0.001, 0.01, 0.1, 1.0)
_NUMBERS: dict[str, tuple[float, ...]] = {
    "dropout": _RATES,
    "recurrent_dropout": _RATES,
    "momentum": _MOMENTA,
    "renorm_momentum": _MOMENTA,
    "l1": _PENALTIES,
    "l2": _PENALTIES,
    "epsilon": (1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 1.0),
    "alpha": (-0.5, 0.0, 0.1, 0.5, 1.0, 2.0),
    "negative_slope": (0.0, 0.01, 0.1, 0.3, 1.0, 2.0),
    "max_value": (0.0, 0.5, 1.0, 2.0, 6.0),
    "threshold": (0.0, 0.1, 0.25, 0.5, 1.0, 2.0),
    "mask_value": (-1.0, 0.0, 0.5, 1.0, 2.0),
    "offset": (-1.0, -0.5, 0.0, 0.5, 3.0),
    "seed": (0, 1, 2, 7, 1337),
    "lora_rank": (1, 2, 3, 4, 5),
    "lora_alpha": (1, 2, 3, 4, 8),
    "sliding_window": (1, 2, 3, 4, 8),
    "power_iterations": (1, 2, 3, 4, 5),
}


def candidates(api: str) -> dict[str, tuple[Argument, ...]]:
    if api not in space.layer_space():
        return {}
    name = api.removeprefix(PREFIX)
    found = {
        keyword: tuple(
            value
            for value in parameter.values or _NUMBERS[keyword]
            if _suits_every_call(name, keyword, value)
        )
        for keyword, parameter in space.layer_space()[api].parameters.items()
        if is_option(api, keyword)
    }
    if name == "Bidirectional":  # It hands on what every recurrent layer takes.
        first, *others = (candidates(PREFIX + inner) for inner in space.RECURRENT)
        for keyword, values in first.items():
            shared = tuple(v for v in values if all(v in each.get(keyword, ()) for each in others))
            found |= {keyword: shared} if shared else {}
    return found


def _suits_every_call(name: str, keyword: str, value: Argument) -> bool:
    if value in space.NEEDS_RANK:
        fits = all(rank in space.NEEDS_RANK[value] for rank in space.weight_ranks(name, keyword))
        return fits and value != "stft"  # That one also needs a single channel.
    return bool(value != "glu")  # It halves the last axis.
