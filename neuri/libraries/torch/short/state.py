"""Compares a Python value as plainly as its outline in eager mode allows."""

import re

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\'')
_WORD = re.compile(r"[A-Za-z_][\w.]*")
_CONTAINERS = {"list", "tuple", "dict", "OrderedDict", "defaultdict", "None", "True", "False"}
_EXACT = _CONTAINERS | {"deque", "set", "frozenset", "range"}
_NUMERIC = _CONTAINERS | {"tensor", "float", "complex"}
_CLOSE = "torch.testing.assert_close({}, equal_nan=True)"


def compared(name: str, outline: str, in_numbers: bool) -> tuple[str, list[str]]:
    """What to keep of the value `name` on each side, and the statements that compare the two.

    `in_numbers` says that the fault is in a tensor or a float, and not in the rest.
    """
    if outline.startswith("Model(") and name == "model":
        fields = {key: text for key, text in _fields(outline).items() if key != "training"}
        plain = _is_numeric if in_numbers else _is_exact
        # A tensor that is where a number should be shows only in the outline.
        kept = {key: text for key, text in fields.items() if plain(text)}
        if kept:
            name, outline = ", ".join(f"model.{key}" for key in kept), ", ".join(kept.values())
    if _is_exact(outline):
        # `==` overlooks a dict's order. But the text of a set, or of a default's maker, may vary.
        if "dict(" in outline.lower() and not re.search(r"set\(|defaultdict", outline):
            return name, ["assert repr(actual) == repr(expected), (actual, expected)"]
        return name, ["assert actual == expected, (actual, expected)"]
    if _is_numeric(outline) and (in_numbers or outline == "tensor"):
        return name, [_CLOSE.format("actual, expected")]
    whole = 'getattr(model, "_orig_mod", model)' if name == "model" else name
    texts = "assert actual[0] == expected[0], (actual[0], expected[0])"
    return f"outline({whole})", [_CLOSE.format("actual[1], expected[1]") if in_numbers else texts]


def _is_exact(outline: str) -> bool:
    return bool(outline) and set(_WORD.findall(_STRING.sub("", outline))) <= _EXACT


def _is_numeric(outline: str) -> bool:
    """`assert_close` takes strings only as keys."""
    rest = _STRING.sub("string", re.sub(rf"({_STRING.pattern}): ", "", outline))
    return bool(outline) and set(_WORD.findall(rest)) <= _NUMERIC


def _fields(outline: str) -> dict[str, str]:
    """The outline of each attribute in that of an object."""
    inner, depth, starts = outline.partition("(")[2][:-1], 0, []
    for token in re.finditer(rf"{_STRING.pattern}|[()]|(\w+)=", inner):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[1] and not depth:
            starts.append(token)
    ends = [each.start() - len(", ") for each in starts[1:]] + [len(inner)]
    return {each[1]: inner[each.end() : end] for each, end in zip(starts, ends, strict=False)}
