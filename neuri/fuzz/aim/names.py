"""From what users type for operators, dtypes and variants to the names that graphs have."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache

from neuri._core import DTYPES
from neuri.errors import not_among, unknown
from neuri.libraries.common.library import Library
from neuri.stages.target import Target

_DTYPES = {
    **dict.fromkeys(("half", "fp16", "f16"), "float16"),
    **dict.fromkeys(("float", "fp32", "f32"), "float32"),
    **dict.fromkeys(("double", "fp64", "f64"), "float64"),
    "bf16": "bfloat16",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "cfloat": "complex64",
    "cdouble": "complex128",
}


def listed(values: Iterable[str]) -> list[str]:
    """Each value may be a list with commas."""
    return list(dict.fromkeys(name.strip() for value in values for name in value.split(",")))


def dtype_named(name: str) -> str:
    plain = name.lower().rpartition(".")[2]
    if (dtype := _DTYPES.get(plain, plain)) not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return dtype


def variants_named(names: Iterable[str], targets: Iterable[Target]) -> tuple[str, ...]:
    known = [variant for target in targets for variant in target.variants]
    spelt = {_squashed(variant): variant for variant in known}
    for name in (wanted := listed(names)):
        if _squashed(name) not in spelt:
            raise unknown("variant", name, known)
    return tuple(spelt[_squashed(name)] for name in wanted)


def key_of(name: str) -> str:
    """The same for `avg_pool2d`, `AvgPool2d` and `F.avg_pool2d`, or for `add_` and `AddV2`."""
    return re.sub(r"(?<=.)(loss|v\d)$", "", _squashed(name.rpartition(".")[2]))


def spellings(library: Library) -> dict[str, set[str]]:
    """The APIs for each key. A key without a rank, such as `conv`, has those of every rank."""
    return _spellings(tuple((api, library.plain_spelling(api)) for api in library.apis()))


@cache
def _spellings(plain_ones: tuple[tuple[str, str], ...]) -> dict[str, set[str]]:
    groups, keys = defaultdict(set), {}
    for api, spelling in plain_ones:
        groups[plain := key_of(spelling)].add(api)
        keys[api] = plain
    found: dict[str, set[str]] = defaultdict(set)
    for api, plain in keys.items():
        for key in {key_of(api), plain, re.sub(r"[123]d$", "", plain)}:
            found[key] |= groups[plain]
    return dict(found)


def apis_matching(globs: Iterable[str], libraries: Sequence[Library]) -> dict[str, frozenset[str]]:
    """By library. Raises UserError for a glob that matches nothing in any of them."""
    found: dict[str, frozenset[str]] = dict.fromkeys((x.name for x in libraries), frozenset())
    for glob in listed(globs):
        matches = {library.name: _matching(glob, library) for library in libraries}
        if not any(matches.values()):
            apis = (api for library in libraries for api in library.apis())
            raise not_among(f"--ops {glob!r} matches no operator", re.sub(r"[*?]", "", glob), apis)
        found = {name: apis | matches[name] for name, apis in found.items()}
    return found


def apis_behind(internal: str, library: Library) -> set[str]:
    """The APIs that may run a function or an operator of this name, such as `_gelu_backward`."""
    known, words = spellings(library), re.findall(r"[A-Za-z][a-z0-9]*", internal)
    found = {api for name in library.public_names(internal) for api in known.get(key_of(name), ())}
    for length in range(len(words), 0, -1):
        names = ["_".join(words[at : at + length]) for at in range(len(words) - length + 1)]
        names += [library.operator(f"{library.name}.{name}") for name in names]
        own = {api for name in names for api in known.get(key_of(name), ())}
        own = {api for api in own if not library.is_private(api)}  # No compiler gets those.
        if own:
            return found | own
    return found


def _matching(glob: str, library: Library) -> set[str]:
    """A plain name stands for every spelling of its operator, and a pattern for what it matches."""
    first, dot, rest = glob.replace("::", ".").partition(".")
    pattern = (
        library.abbreviations.get(first.lower(), first) + dot + rest if dot else glob
    ).lower()
    names = {api: f".{api.lower()}" for api in library.apis()}
    matched = {api for api, name in names.items() if fnmatchcase(name, f"*.{pattern}")}
    if re.search(r"[*?[]", pattern):
        if not (dot or re.search(r"^\*?_|_\*?$", pattern)):  # `avg_pool*` has `AvgPool2d` too.
            bare = pattern.replace("_", "")
            matched |= {x for x in names if fnmatchcase(_squashed(x.rpartition(".")[2]), bare)}
        return matched
    keys = set(map(key_of, matched))
    if not keys and (not dot or pattern.startswith(f"{library.name}.")):
        keys = {key_of(pattern.removesuffix(".default"))}
    known = spellings(library)
    return {api for key in keys for api in known.get(key, ())}


def _squashed(name: str) -> str:
    return re.sub(r"[_-]", "", name.lower())
