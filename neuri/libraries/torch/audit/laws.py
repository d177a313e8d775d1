"""The calls for which PyTorch leaves a choice, and the law that limits each.

A rule gives the reason and the law. Without a law, the outputs that it names are undefined.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuri.libraries.common import laws
from neuri.libraries.common.taint import Reason
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.adapter.arrays import is_plain, to_array, to_doubles
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.audit.aten import Call, names
from neuri.stages.observation import Array

# The docs promise the first of equal elements.
_PICK_THE_FIRST = names("argmax argmin max min")
_PICK_ANY = names("cummax cummin kthvalue median mode nanmedian sort topk")
_NOT_NEGATIVE = names("_sample_dirichlet _standard_gamma binomial exponential log_normal poisson")
# The outputs that are defined up to a sign, a phase or an order.
_FACTORS = {
    "_linalg_eigh": (1,),
    "_linalg_svd": (0, 2),
    "geqrf": (0, 1),
    "linalg_eig": (0, 1),
    "_linalg_eigvals": (0,),
    "linalg_qr": (0, 1),
}
_LARGEST_FACTORED = 1e15  # Beyond it, squares come near overflow.


class Choice(NamedTuple):
    reason: Reason
    law: laws.Law | None
    outputs: Iterable[int] = (0,)  # Those that are undefined if there is no law.


def choice(call: Call, outputs: list[Tensor]) -> Choice | None:
    if not any(each.numel() for each in outputs):
        return None
    for rule in (_random, _picks, _duplicates, _searches, _factors):
        if found := rule(call, outputs):
            return found
    return None


def _random(call: Call, outputs: list[Tensor]) -> Choice | None:
    switches = [call[name] for name in ("train", "training", "dropout_p", "dropout")]
    is_off = any(not (switch is None or switch) for switch in switches)
    if torch.Tag.nondeterministic_seeded not in call.operator.tags or is_off:
        return None
    if not all(map(is_plain, outputs)):
        return Choice(Reason.RANDOM, None, range(len(outputs)))
    values = dict(enumerate(map(to_array, outputs)))
    if call.name == "randperm":
        return Choice(Reason.RANDOM, laws.Sorted(np.zeros(values[0].size), 0, values[0], 0))
    if call.name == "native_dropout":
        if call["p"] in (0, 1):
            return None
        return Choice(
            Reason.RANDOM, laws.Dropped(values, to_doubles(call["input"]) / (1 - call["p"]))
        )
    low, high, whole = _bounds(call)
    if is_inexact(outputs[0]) and not whole:  # A value may be rounded past its bound.
        margin = 2 * torch.finfo(outputs[0].dtype).eps * np.not_equal(low, high)
        low, high = low * (1 - margin * np.sign(low)), high * (1 + margin * np.sign(high))
    return Choice(Reason.RANDOM, laws.Drawn(values, low, high, whole))


def _bounds(call: Call) -> tuple[Any, Any, bool]:
    """The least and the greatest value of a random result, and whether it is a whole number."""
    match call.name:
        case "rand" | "rand_like":
            return 0.0, 1.0, False
        case "uniform":
            return call["from"], call["to"], False
        case "bernoulli" if call["p"] is not None or not call.written:
            chance = call["self"] if call["p"] is None else call["p"]
            chances = to_doubles(chance) if isinstance(chance, Tensor) else np.asarray(chance)
            return 1 * (chances >= 1), 1 * (chances > 0), True
        case "randint" | "randint_like" if isinstance(call["high"], int):
            return call["low"] or 0, call["high"] - 1, True
        case "random":
            return call["from"] or 0, np.inf if call["to"] is None else call["to"] - 1, True
        case "multinomial":
            return 0, call["self"].shape[-1] - 1, True
        case "geometric":
            return 1, np.inf, True
        case "rrelu_with_noise" if not any(each is call["self"] for each in call.written):
            values = np.nan_to_num(to_doubles(call["self"]), posinf=np.inf, neginf=-np.inf)
            ends = [np.where(values > 0, values, values * call[end]) for end in ("lower", "upper")]
            return np.minimum(*ends), np.maximum(*ends), False
    return 0.0 if call.name in _NOT_NEGATIVE else -np.inf, np.inf, False


def _picks(call: Call, outputs: list[Tensor]) -> Choice | None:
    pools = "max_pool" in call.name and "backward" not in call.name
    has_indices = len(outputs) == 2 or call.name.startswith("arg")
    if not (has_indices and (pools or call.name in _PICK_THE_FIRST | _PICK_ANY)):
        return None
    operand, last = call["self"], len(outputs) - 1
    unsorted = call.name == "topk" and not call["sorted"]
    if not operand.ndim:
        return None

    def in_doubles(other: Array) -> Any:
        given = {name: _double(each) for name, each in call.arguments.items()}
        given["self"] = torch.from_numpy(np.array(other, order="C")).reshape(operand.shape)
        plain = getattr(torch.ops.aten, call.name).default
        return plain(*(given[each.name] for each in plain._schema.arguments))

    # A window of padding alone has no index. Only a float's maximum gives such a window away.
    maxima = outputs[0]
    if pools and not is_inexact(maxima) and is_plain(operand):
        maxima = in_doubles(to_doubles(operand))[0]
    empty_window = pools and (to_doubles(maxima) == -np.inf).any()
    if empty_window or any(each is operand for each in call.written) or not is_plain(operand):
        return Choice(Reason.TIES, None, (0, 1) if unsorted else (last,))
    values, indices, axis = to_array(operand), to_array(outputs[last]), call["dim"]
    if pools:
        values, axis = values.reshape(*values.shape[: -3 if "3d" in call.name else -2], -1), -1
    elif axis is None:
        values, axis = values.ravel(), 0

    law: laws.Law
    if pools or call.name.startswith("cum"):
        law = laws.PickedInWindow(values, axis, indices, last, lambda x: to_array(in_doubles(x)[1]))
    elif unsorted:
        law = laws.Unsorted(values, axis, to_array(outputs[0]), indices)
    elif call.name in ("sort", "topk"):
        law = laws.Sorted(values, axis, indices, last, first=bool(call["stable"]))
    else:
        law = laws.Picked(values, axis, indices, last, first=call.name in _PICK_THE_FIRST)
    return Choice(Reason.TIES, law)


def _double(argument: Any) -> Any:
    return argument.detach().double() if isinstance(argument, Tensor) else argument


def _duplicates(call: Call, outputs: list[Tensor]) -> Choice | None:
    writes = call.name in ("index_copy", "put", "scatter") or "index_put" in call.name
    unpools = call.name in ("max_unpool2d", "max_unpool3d")
    # If every write is of the same number, their order does not matter.
    if not (writes or unpools) or call["accumulate"] or call["reduce"] or "value" in call.arguments:
        return None
    try:
        places, values = _writes(call, outputs[0])
    except (IndexError, RuntimeError, ValueError):  # Reading is stricter about ranks than writing.
        return Choice(Reason.DUPLICATES, None)
    if not arrays.repeats(places):
        return None
    return Choice(Reason.DUPLICATES, laws.Written(to_array(outputs[0]), places, values))


def _writes(call: Call, result: Tensor) -> tuple[Array, Array]:
    """The flat index in the result of each write, and its value."""
    numbers = torch.arange(result.numel(), device=result.device).reshape(result.shape)
    if call.name.startswith("max_unpool"):
        first = -int(call.name[-2])
        places = numbers.flatten(first).gather(-1, call["indices"].flatten(first))
        values = call["self"].reshape(places.shape)
    elif call.name == "put":
        places, values = numbers.take(call["index"]).flatten(), call["source"].flatten()
    elif call.name == "index_copy":
        places = numbers.index_select(call["dim"], call["index"])
        values = call["source"].reshape(places.shape)
    elif call.name == "scatter":
        places = numbers.gather(call["dim"], call["index"])
        values = call["src"][tuple(map(slice, places.shape[: call["src"].ndim]))]
    else:
        places, values = torch.ops.aten.index(numbers, call["indices"]), call["values"]
    return to_array(places), np.broadcast_to(to_array(values), places.shape)


def _searches(call: Call, outputs: list[Tensor]) -> Choice | None:
    """In unsorted values, a search may end at any place."""
    if call.name not in ("searchsorted", "bucketize"):
        return None
    edges = np.atleast_1d(
        to_doubles(call["boundaries" if call.name == "bucketize" else "sorted_sequence"])
    )
    if call["sorter"] is not None:
        edges = np.take_along_axis(edges, np.atleast_1d(to_array(call["sorter"])), -1)
    if (edges[..., 1:] >= edges[..., :-1]).all() and not np.isnan(edges).any():
        return None
    return Choice(Reason.UNSORTED, laws.Drawn({0: to_array(outputs[0])}, 0, edges.shape[-1], True))


def _factors(call: Call, outputs: list[Tensor]) -> Choice | None:
    if call.name not in _FACTORS:
        return None
    free = {n: to_array(outputs[n]) for n in _FACTORS[call.name] if outputs[n].numel()}
    if not free:
        return None
    matrix = to_doubles(call.read[0])
    overwritten = any(each is call.read[0] for each in call.written)
    if call.name == "geqrf" or overwritten or not np.abs(matrix).max() < _LARGEST_FACTORED:
        return Choice(Reason.SIGN, None, free)
    return Choice(Reason.SIGN, _factored(call, matrix, free, outputs))


def _factored(call: Call, matrix: Array, free: laws.Outputs, outputs: list[Tensor]) -> laws.Law:
    rank = min(matrix.shape[-2:])
    if call.name == "_linalg_eigh":
        weights = to_doubles(outputs[0])

        def product(vectors: Array) -> Array:
            return np.asarray(vectors * weights[..., None, :] @ _adjoint(vectors))

        # Only one triangle of the operand is read.
        return laws.Factors(product(free[1]), free, product, laws.are_apart(weights))
    if call.name == "_linalg_svd":
        weights = to_doubles(outputs[1])
        reduced = free[0].shape[-1] == free[2].shape[-2]
        unique = reduced and laws.are_apart(np.concatenate([weights, 0 * weights[..., :1]], -1))
        return laws.Factors(
            matrix,
            free,
            lambda u, vh: u[..., :rank] * weights[..., None, :] @ vh[..., :rank, :],
            unique,
            by_rows=[2],
        )
    if call.name == "linalg_qr":
        pivots = np.abs(np.diagonal(free[1], axis1=-2, axis2=-1))
        unique = free[1].shape[-2] == rank and bool((pivots > 1e-2 * np.abs(matrix).max()).all())
        if 0 in free:
            return laws.Factors(matrix, free, np.matmul, unique, by_rows=[1], orthonormal=[0])
        gram = _adjoint(matrix) @ matrix
        return laws.Factors(gram, free, lambda r: _adjoint(r) @ r, unique, [1], orthonormal=[])
    return laws.Spectrum(matrix, free)


def _adjoint(matrix: Array) -> Array:
    return matrix.conj().swapaxes(-1, -2)
