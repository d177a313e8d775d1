"""One form of a layer's call, in parts that a wrapper can build on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from neuri.libraries.keras.adapter.signatures import PREFIX, WRAPPERS, constructors
from neuri.libraries.keras.adapter.space import FLOATS, RANKS
from neuri.rules.families import Families
from neuri.rules.spec import DtypeRow, Real, RuleSpec
from neuri.rules.templates import Shape, names, positive, template

FORMATS: tuple[dict[str, str], ...] = ({}, {"data_format": '"channels_first"'})


@dataclass(frozen=True)
class Sketch:
    """Every tensor's first extent is the batch, `n`. All extents are positive."""

    keywords: Mapping[str, str]  # The text of each argument of the constructor.
    tensors: Mapping[str, Shape]
    yields: Sequence[Shape]
    requires: Sequence[str] = ()
    # Values for the integers. An extent that they leave out is 2 or 3.
    examples: Sequence[Mapping[str, int]] = ({},)
    inputs: str = "x"
    reals: Mapping[str, Real] = field(default_factory=dict)
    needs: Mapping[str, str] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    rows: Sequence[tuple[str, ...]] = ()  # The dtypes to try. By default, each float throughout.

    def arguments(self, api: str) -> dict[str, str]:
        """The keywords in the order of the signature, which is the importer's order too."""
        order = list(self.keywords if api in WRAPPERS else constructors()[api])
        return {key: self.keywords[key] for key in sorted(self.keywords, key=order.index)}

    def rule(self, api: str) -> RuleSpec:
        call = f"{api}({self.inputs})"
        if api.startswith(PREFIX):
            arguments = ", ".join(f"{key}={text}" for key, text in self.arguments(api).items())
            call = f"{api}({arguments})({self.inputs})"
        extents = (extent for shape in self.tensors.values() for extent in shape)
        requires = [*positive(extents), *self.requires]
        rest = (self.reals, self.dtypes, self.needs)
        first, *others = (
            template(call, self.tensors, self.yields, requires, example, *rest)
            for example in self.examples
        )
        [(inputs, outputs, _)] = first.rows
        rows = self.rows or [(dtype,) * len(inputs) for dtype in FLOATS]
        main_first = sorted(rows, key=lambda row: row != inputs)
        return replace(
            first,
            rows=tuple(DtypeRow(row, outputs) for row in main_first),
            examples=first.examples + tuple(each.examples[0] for each in others),
        )


# By a layer's name, such as `Dense`, or an operator's, such as `ops.cast`.
SKETCHES = Families[Sketch]()
family = SKETCHES.family


def tupled(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def batches(stem: str = "a", ranks: Iterable[int] = RANKS) -> list[Shape]:
    """A shape of each rank."""
    return [("n", *names(stem, rank - 1)) for rank in ranks]


def laid_out(keywords: Mapping[str, str], channels: str, size: Sequence[str]) -> Shape:
    """The axes after the batch, in the format that the keywords ask for."""
    return (channels, *size) if "data_format" in keywords else (*size, channels)


def beyond_batch(axis: str, rank: int) -> list[str]:
    return [f"{1 - rank} <= {axis} and {axis} < {rank}", f"{axis} != 0"]
