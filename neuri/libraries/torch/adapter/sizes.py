"""How PyTorch spells programs that compute with extents and scalars. See `neuri.code.sizes`."""

from neuri.code.arithmetic import Operation
from neuri.code.sizes import SizeDialect
from neuri.libraries.torch.adapter.lifting import as_code

_MODULE = """class Model(torch.nn.Module):
    def forward(self, {parameters}):
        {body}
"""
_OPERATIONS = (
    Operation(int, "ii", "torch.sym_max({0}, {1})", 1.5, "max({0}, {1})"),
    Operation(int, "ii", "torch.sym_min({0}, {1})", 1.5, "min({0}, {1})"),
    Operation(int, "f", "torch.sym_int({0})", 1, "int({0})"),
    Operation(int, "ii", "torch.Size([{0}, {1}]).numel()", 0.3, "{0} * {1}"),
    Operation(int, "ii", "(torch.Size([{0}]) + ({1},))[-1]", 0.2, "{1}"),
    Operation(float, "i", "torch.sym_float({0})", 1, "float({0})"),
    Operation(float, "n", "torch.sym_sqrt({0})", 0.5, "math.sqrt({0})"),
    Operation(float, "fn", "torch.sym_max({0}, {1})", 0.7, "float(max({0}, {1}))"),
    Operation(float, "nf", "torch.sym_min({0}, {1})", 0.7, "float(min({0}, {1}))"),
    Operation(bool, "b", "torch.sym_not({0})", 1, "not {0}"),
)

_INDEXING = """{x}[{int}:]; {x}[:{int}]; {x}[{int}:{int1}]; {x}[..., {int}:{int1}]
    {x}[{int}:{int1}:{count}]; {x}[..., {int}::{count}]; {x}[::{positive}]
    {x}[{int}:][:{int1}]; {x}[..., ::{count}][..., {int}:]; {x}.select({d}, {index})
    {x}.movedim({d}, 0)[{index}]; {x}.narrow({d}, {length}, {n} - {length})
    {x}.narrow({d}, -{length}, {length}); {x}.index_select({d}, torch.arange({length}))
    {x}.movedim({d}, 0)[(torch.arange({size}) * {int}) % {n}]
    {x}.split([{length}, {n} - {length}], {d})[-1]; {x}.split({positive}, {d})[-1]
    {x}.chunk({count}, {d})[-1]; {x}.tensor_split([{int}], {d})[1]
    {x}.unfold({d}, {length}, {count}); {x}.roll({int}, {d}); {x}.roll({int})
    torch.slice_scatter({x}, {x}[{int}:{int1}] * 2, 0, {int}, {int1})
    {x}.select_scatter({x}.sum({d}), {d}, {index})
    {x}.clone().index_fill_({d}, torch.arange({length}), {int})"""
_SHAPING = """{x}.repeat({count}, {count1}); {x}.repeat_interleave({count}, {d})
    {x}.tile(({count},)); {x}.expand({size}, *{x}.shape)
    {x}[..., None].expand({x}.shape + ({size},))
    {x}.flatten()[: {x}.numel() // {count} * {count}].view(-1, {count}).t()
    {x}.repeat_interleave({count}).view({count}, -1); {x}.flatten()[{int}:]
    F.pad({x}, ({pad}, {pad1})); F.pad({x}, ({size}, 0), value={exact})
    F.pad({x}, (0, -{x}.shape[-1] % {count})).unflatten(-1, (-1, {count}))
    F.pad({x}.flatten()[None].float(), ({count}, {size}), mode="replicate")
    torch.cat([{x}[:{int}], {x}[{int1}:] + 1]); torch.cat([{x}.flatten(), torch.arange({size})])
    {x}.reshape({n}, -1).tril({int}); {x}.reshape({n}, -1).triu({int})
    {x}.reshape({n}, -1).diagonal({pad}); {x}.topk({length}, {d}).values
    F.interpolate({x}.flatten()[None, None].float(), size={positive})
    F.interpolate({x}.flatten()[None, None].float(), size={positive}, mode="linear")
    F.adaptive_avg_pool1d({x}.flatten()[None].float(), {count})
    F.max_pool1d({x}.flatten()[None].float(), 2, {count}, 1)"""
_CONSTRUCTING = """torch.arange({size}); torch.arange({int}, 31, {count})
    torch.arange({int}, -31, -{count}); torch.arange({size}) * {number}
    torch.full(({size},), {number}); torch.full(({count}, 2), {whole}); torch.full((2,), {bool})
    torch.ones({size}, {count}); {x}.new_zeros(({size},)); {x}.new_full(({count},), {int})
    torch.full_like({x}, {exact}); torch.linspace({int}, {number}, {size})
    torch.eye({size}, {count})
    torch.tensor({number}); torch.tensor([{whole}, {number}]); torch.tensor({bool})
    torch.scalar_tensor({number}); torch.as_tensor({whole})"""
_COMPUTING = """{x} + {number}; {x} * {number}; {x} + {whole}; {x} * {whole}; {x} * {float}
    {number} - {x}; {x} / {positive}; {x} * {bool}; {x} // {positive}; {x} % {positive}
    {x}.float() ** {count}; {x} > {exact}; {x} == {int}; {x}.clamp({int}, {exact})
    torch.add({x}, {x}, alpha={whole}); {x}.masked_fill({x} > {int}, {whole})
    torch.where({x} > {exact}, {x}, {number}); {x}.double() * {float}; {x}.clone().mul_({int})
    {x}.clone().fill_({whole}); {x}.sum({d}) / {positive}; {x}[:{int}].sum() * {number}
    torch.where(torch.arange({n}) < {int}, {whole}, {whole1})"""
_BRANCHING = """{x} + 1 if {bool} else {x} * 2; {x}[1:] if {bool} else -{x}
    {x}.sum({d}) if {bool} else {x} + {whole}; {x} * 3 if {whole} else {x} - 1
    {x}.sum({d}, keepdim={bool}); sum(({x} * i for i in range({count})), {x})"""
_RETURNING = """[{whole}, {whole1}]; [{whole}, {float}]; [{bool}, {number}]
    [{x}[{int}:{int1}:{count}].shape]; [{x}.shape[:-1] + ({whole},)]"""
_CONSUMERS = """{0} * 2 + 1; {0} * 2 + 1; {0}.sum(); {0}.flatten().flip(0); {0}.flatten().cumsum(0)
    torch.stack([{0}, {0} * 3]); {0} + {0}.numel(); {0}.clone(); {0}.reshape(-1)[1::2] * 2"""


def _rows(*tables: str) -> list[str]:
    return [row.strip() for table in tables for row in table.replace("\n", ";").split(";")]


def _extents(name: str, axis: int, rank: int) -> list[str]:
    spellings = [f"{name}.shape[{axis}]"] * 2 + [f"{name}.shape[{axis - rank}]"]
    spellings += [f"{name}.size({axis})", f"{name}.size()[{axis}]"]
    spellings += [f"len({name})"] * (axis == 0) + [f"{name}.numel()"] * (rank == 1)
    return spellings


DIALECT = SizeDialect(
    library="torch",
    module=_MODULE,
    extents=_extents,
    elements=(
        "{0}.numel()",
        "{0}.shape.numel()",
        "math.prod({0}.shape)",
        "({0}.stride(0) * len({0}))",
    ),
    item="{0}.item()",
    operations=_OPERATIONS,
    uses=_rows(_INDEXING, _SHAPING, _CONSTRUCTING, _COMPUTING, _BRANCHING, _BRANCHING, _RETURNING),
    consumers=_rows(_CONSUMERS),
    as_code=as_code,
)
