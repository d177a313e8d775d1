"""The layouts and modes that a PyTorch graph may name, which the `probe_*` mutators try."""

from itertools import chain, product

from neuri.graph.program import SCALAR, Call, DType, Program
from neuri.libraries.common import control

_SPARSE = ("sparse_coo", "sparse_csr", "sparse_csc")
# The Python that gives the dense tensor `{}` each layout. It may call `helpers`.
LAYOUTS = {
    **{name: f"{{}}.to_sparse(layout=torch.{name})" for name in _SPARSE},
    "sparse_hybrid": "{}.to_sparse(1)",
    "sparse_uncoalesced": "uncoalesced({})",
    **{name: f"blocked({{}}, torch.{name})" for name in ("sparse_bsr", "sparse_bsc")},
    "mkldnn": "{}.to_mkldnn()",
    **{name: f"quantised({{}}, torch.{name})" for name in ("quint8", "qint8", "qint32")},
    "per_channel": "per_channel({})",
    "nested": "nested({}, torch.strided)",
    "jagged": "nested({}, torch.jagged)",
    "conjugated": "{}.conj_physical().conj().detach()",
    "negated": "torch._neg_view(-{}).detach()",
}
# The layouts whose results the oracle can judge. It cannot widen or perturb the others.
COMPARABLE = (None, SCALAR, *_SPARSE, "mkldnn")
# The modes of `torch.func` that Dynamo traces.
TRANSFORMS = frozenset({"vmap", "vjp", "jvp"})

_ALL, _FIRST, _REST = slice(None), slice(1), slice(1, None)
_FUSED = ("Adagrad", "Adam", "AdamW", "SGD")
_OPTIMIZERS: dict[str, dict[str, object]] = {
    **{
        name: {"weight_decay": 0.1}
        for name in ("Adadelta", "Adafactor", "Adagrad", "Adamax", "ASGD")
    },
    **{name: {"weight_decay": 0.1, "amsgrad": True} for name in ("Adam", "AdamW")},
    **{name: {"weight_decay": 0.1, "decoupled_weight_decay": True} for name in ("NAdam", "RAdam")},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Rprop": {},
    "SGD": {"weight_decay": 0.1, "momentum": 0.5, "nesterov": True},
}


def _variants(name: str, **choices: tuple[object, ...]) -> tuple[Call, ...]:
    rows = product(*choices.values())
    return tuple(Call(name, (), dict(zip(choices, row, strict=True))) for row in rows)


def _optimizers() -> tuple[Call, ...]:
    return tuple(
        Call("optimizer", (name,), {**options, **kernel})
        for name, unusual in _OPTIMIZERS.items()
        for options in ({}, {**unusual, "maximize": True})
        for kernel in ({}, {"foreach": True}, *[{"fused": True}] * (name in _FUSED))
    )


# A mutator picks a row, and then one of its calls. `modes.py` has what they do.
MODES = (
    _variants("vmap", axis=(0,), inputs=(_ALL,), randomness=("different", "same")),
    _variants("vmap", axis=(0, -1), inputs=(_ALL, _FIRST, _REST), randomness=("different",)),
    _variants("functionalize", remove=("mutations", "mutations_and_views")),
    (Call("jvp"), *_variants("jvp", first=(True,))),
    (Call("forward_ad"), *_variants("forward_ad", first=(True,))),
    (Call("vjp"), Call("gradients"), *_variants("gradients", batched=(True,))),
    _variants("gradients", order=(2, 2, 3)),
    _variants("autocast", dtype=(DType("bfloat16"), DType("float16"))),
    (Call("dispatch_mode"),),
    (*_variants("threads", count=(3,)), Call("without_onednn")),
    (Call("inference_mode"), Call("deterministic"), Call("math_attention")),
    _optimizers(),
)
_ROWS = (*MODES, *control.CONTROL)
_BY_NAME: dict[str, list[Call]] = {}
for _variant in chain(*_ROWS):
    _BY_NAME.setdefault(_variant.name, []).append(_variant)


def mode_refusal(mode: Call) -> str | None:
    return None if mode in _BY_NAME.get(mode.name, ()) else control.refusal(mode, _ROWS)


def is_comparable(program: Program) -> bool:
    traced = all(mode.name in TRANSFORMS or mode.name in control.NAMES for mode in program.modes)
    return traced and all(each.layout in COMPARABLE for each in program.sources)
