"""A short program in one line, such as `1 - transpose(x)`, for a title."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from neuri.graph.program import Argument, DType, Name, Node, Program, Ref, Source
from neuri.graph.uses import inputs_of, tensors_in

_NAMES, _RESULTS = "xyzuvw", "abcdef"
_MOST_NODES = 4
_IN_PLACE = re.compile(r"[^_]_$|\.__(setitem|i(?!nvert)\w+)__$")
_KEYWORD = re.compile(r"\w+=")
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "real_div": "/", "matmul": "@", "mm": "@"}
_AUGMENTED = {"__iadd__": "+=", "__isub__": "-=", "__imul__": "*=", "__ior__": "|="}
_AUGMENTED |= {"__iand__": "&=", "__ixor__": "^=", "__itruediv__": "/="}


def expression(program: Program, needs: Collection[str]) -> str:
    """Empty if it says no more than the operators' names. It omits lists that are not needed."""
    nodes = program.nodes
    if not 0 < len(nodes) <= _MOST_NODES or len(program.sources) > len(_NAMES):
        return ""
    if sum(len(node.outputs) for node in nodes) > len(_RESULTS):
        return ""
    names, results = iter(_NAMES), iter(_RESULTS)
    reads = Counter(tensor for node in nodes for tensor in inputs_of(node))
    texts = list(map(_number, program.sources))
    used = (at for at in range(len(program.sources)) if at in reads)
    for source in sorted(used, key=lambda at: program.sources[at].role != "input"):  # As a script.
        texts[source] = texts[source] or next(names)
    has_writes = any(_IN_PLACE.search(node.api) or "out" in node.kwargs for node in nodes)
    # What a later write may change is named, and ends the line.
    last = len(program.sources) + sum(len(node.outputs) for node in nodes[:-1])
    early = [each for each in program.returns if len(program.sources) <= each < last]
    shown = early if has_writes and len(early) == len(program.returns) == 1 else []
    reads.update(shown)
    statements = []
    for node in nodes:
        text, made = _call(node, texts, needs), range(len(texts), len(texts) + len(node.outputs))
        uses = sum(reads[each] for each in made)
        if uses == 0 or _IN_PLACE.search(node.api):
            statements.append(text)
            texts += [texts[inputs_of(node)[0]] if uses else text] * len(made)
        elif uses > 1 or len(made) > 1 or has_writes:
            texts += (given := [next(results) for _ in made])
            statements.append(f"{', '.join(given)} = {text}")
        else:
            texts.append(text)
    line = "; ".join([*statements, *(texts[each] for each in shown)])
    return "" if re.fullmatch(rf"[\w.]+(\(\))?\(([{_NAMES}](, )?)*\)", line) else line


def spelt(value: Argument, tensor: Callable[[int], str] = str) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(spelt(each, tensor) for each in value)}]"
    if isinstance(value, Ref):
        return tensor(value.index)
    if isinstance(value, slice):
        parts = (value.start, value.stop, *([] if value.step is None else [value.step]))
        return ":".join("" if each is None else spelt(each, tensor) for each in parts)
    if isinstance(value, DType | Name):
        return value.name if isinstance(value, DType) else value.path
    return "..." if value is ... else repr(value)


def _number(source: Source) -> str:
    name, values, _ = source.recipe
    is_number = source.role == "const" and name in ("full", "literal") and len(values) == 1
    return f"{values[0]:g}" if is_number else ""


def _call(node: Node, texts: list[str], needs: Collection[str]) -> str:
    def listed(args: tuple[Argument, ...], kwargs: dict[str, Argument]) -> list[str]:
        found = [spelt(each, texts.__getitem__) for each in args]
        for key, value in kwargs.items():
            text = spelt(value, texts.__getitem__)
            if tensors_in(value) and not (args or any(map(_KEYWORD.match, found))):
                # TensorFlow's ops take only keywords.
                found.append(text)
            elif tensors_in(value) or f"{key}={text}" in needs or text[0] != "[":
                found.append(f"{key}={text}")
        return found

    name, arguments = node.api.rpartition(".")[2], listed(node.args, node.kwargs)
    if node.layer:
        return f"{name}({', '.join(listed(*node.layer[:2]))})({', '.join(arguments)})"
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"V\d$", "", name)).lower()
    sign = _INFIX.get(name.strip("_") if name.endswith("__") else name)
    if sign and len(arguments) == 2:
        return f" {sign} ".join(map(_operand, arguments))
    if name == "__neg__":
        return f"-{_operand(arguments[0])}"
    if name in ("__getitem__", "__setitem__"):
        index = arguments[1][1:-1] if isinstance(node.args[1], tuple) else arguments[1]
        return " = ".join([f"{_operand(arguments[0])}[{index}]", *arguments[2:]])
    if name in _AUGMENTED and len(arguments) == 2:
        return f" {_AUGMENTED[name]} ".join(arguments)
    if ".Tensor." in node.api and arguments:
        return f"{_operand(arguments[0])}.{name}({', '.join(arguments[1:])})"
    return f"{name}({', '.join(arguments)})"


def _operand(text: str) -> str:
    return f"({text})" if re.search(r" [-+*/@] ", re.sub(r"\(.*?\)", "", text)) else text
