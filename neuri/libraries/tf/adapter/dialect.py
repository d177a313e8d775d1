"""How generated code is written for TensorFlow."""

from neuri.code.templates import Dialect

_LACKING = (
    # Python's state changes only while a function is traced.
    r"^state\n|lru_cache",
    # AutoGraph runs a function unconverted if it holds a loop with an `else`, a `match`, most
    # uses of `:=` or a generator. Only the last can stand in a function of its own.
    r"(?m:^( *)(for|while) .*(\n\1 .*)*\n\1else:)",
    r"(?m:^ *match )|:=",
    r"\A(?!(?s:.*)with top)(?s:.*)yield",
)

DIALECT = Dialect(
    "tf",
    "neuri.libraries.tf.subjects",
    "function",
    as_code=lambda _: None,  # AutoGraph leaves an op's call as it is, whatever surrounds it.
    keeps_state=False,
    lacks="|".join(_LACKING),
    gradient_stage="function",
    lacking_targets=frozenset({"tf.tflite"}),
)
