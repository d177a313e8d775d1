"""A finding's title: where it goes wrong, the operators, and then the fault in plain words."""

import re
import textwrap

from neuri.code.constructs import ARITHMETIC, RESHAPING
from neuri.graph import Graph
from neuri.graph.uses import producers
from neuri.libraries.common.library import Library
from neuri.oracle.verdict import WRONG_RESULTS, Kind, Verdict
from neuri.stages.observation import OUTLINE_PARTS, Role
from neuri.text import public
from neuri.triage import code_features
from neuri.triage.circumstances import is_circumstance
from neuri.triage.diagnosis import Diagnosis
from neuri.triage.expression import expression, spelt
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.identity import PLUMBING, error_site, needing

_LENGTH, _MOST_APIS, _MOST_NEEDS = 140, 4, 2
_GIVES_INDICES = re.compile(r"(?i)(?<!amin)max|\b(cum)?min|sort|top|median")  # As a second result.
_ADDRESS = re.compile(r"( object)? at 0x[0-9a-f]+|\b\d{14,15}\b")  # As `repr` and `id` give it.


def title(diagnosis: Diagnosis, library: Library) -> str:
    """Such as `[tflite] Transpose + Sub: 1 - transpose(x) gives wrong values (zeros)`.

    If that is too long, the expression goes first, and then the needs.
    """
    fault, examination = diagnosis.fault, diagnosis.examination
    head = _head(fault, library).replace("changed sharing", "inputs that later share storage")
    program, what = fault.graph.program(), _ADDRESS.sub("", _quantity(fault) or _symptom(fault))
    in_head = ("dynamic shapes", "the variant", *(mode.name for mode in program.modes))
    needs = [each for each in diagnosis.needs if not each.startswith(in_head)]
    quoted = ""
    if fault.kind in WRONG_RESULTS:
        quoted = "" if fault.verdict.blame else expression(program, needs)
        what = _aliasing(fault.verdict) if fault.kind is Kind.ALIASING else what
        if as_if := fault.as_if:
            name = f"{as_if.keyword}=" if as_if.keyword else ""
            what += f", as if {as_if.api.rpartition('.')[2]} had {name}{spelt(as_if.assumed)}"
            what += "" if name else f" in place of {spelt(as_if.given)}"
        elif examination.blames_eager:
            what += f" in eager mode, not in {fault.stage}"
        elif examination.manner:
            what += f" ({examination.manner})"
    gives = "gives " + "a " * bool(re.match(r"wrong (?!values|indices|aliasing|Python)", what))
    for start in filter(None, [quoted and f"{head}{quoted} {gives}", head]):
        named = [each for each in needs if each not in start + what][:_MOST_NEEDS]
        text = public(start + what + (f"; needs {' and '.join(named)}" if named else ""))
        if len(text) <= _LENGTH:
            return text
    return _shortened(head + what)


def plain_title(fault: Fault, library: Library) -> str:
    """Such as `[inductor] avg_pool2d: wrong gradient`, as releases gave it. It needs no run."""
    as_if = fault.as_if
    ending = f", as if {as_if.api.rpartition('.')[2]} had another argument" if as_if else ""
    return _shortened(_head(fault, library) + _symptom(fault) + ending)


def telling(api: str, library: Library) -> int:
    """Higher for an operator that is likelier to be the cause."""
    return {None: 2, PLUMBING: 0}.get(library.family(api), 1)


def operators(fault: Fault, library: Library) -> list[str]:
    """A title has room for only a few, and the unusual ones say the most."""
    if fault.graph.has_code:
        return _constructs(fault.graph, library)
    blame = fault.verdict.blame
    apis = [blame.api] if blame and blame.api else fault.graph.apis
    chosen = sorted(dict.fromkeys(apis), key=lambda api: telling(api, library))[-_MOST_APIS:]
    return list(dict.fromkeys(api.rpartition(".")[2] for api in apis if api in chosen))


def _shortened(text: str) -> str:
    return textwrap.shorten(public(text), _LENGTH, placeholder=" ...")


def _head(fault: Fault, library: Library) -> str:
    program, blame = fault.graph.program(), fault.verdict.blame
    names = " + ".join(operators(fault, library))
    names = (names or ("plain code" if program.code else "an empty model")) + needing(program)
    if program.modes:
        names += f" under {' of '.join(mode.name for mode in program.modes)}"
    where = fault.stage if fault.variant in ("default", "") else f"{fault.stage}, {fault.variant}"
    if blame:
        where = ", ".join(filter(None, (blame.who, blame.phase)))
    return f"[{where}] {names}: "


def _symptom(fault: Fault) -> str:
    verdict = fault.verdict
    is_in_code = fault.graph.has_code and verdict.place and fault.kind in WRONG_RESULTS
    words = {
        "wrong-value": "wrong values",
        "wrong-gradient": "wrong gradient",
        "wrong-dtype": "wrong dtype",
        "wrong-shape": "wrong shape",
        "aliasing": "wrong aliasing",
        "memory": "runs out of memory",
        "internal-assertion": error_site(verdict),
    }.get(symptom_of(verdict)) or verdict.message.partition("\n")[0]
    return (_wrong_in_code(verdict) if is_in_code else None) or words


def _quantity(fault: Fault) -> str:
    """What is wrong, if that is a derivative that a relation takes, or an operator's indices."""
    program, place, pipeline = fault.graph.program(), fault.verdict.place, fault.pipeline
    if fault.kind is not Kind.VALUE or not (place and pipeline):
        return ""
    if relation := pipeline.stage.relations.get(pipeline.variant):
        return relation.quantity and f"wrong {relation.quantity}"
    if not program.nodes or place.role is not Role.OUTPUT:
        return ""
    is_last = program.returns[place.number :] == (len(producers(program)) - 1,)
    node = program.nodes[-1]
    has_indices = len(node.outputs) == 2 and _GIVES_INDICES.search(node.api)
    return "wrong indices" if has_indices and is_last else ""


def _aliasing(verdict: Verdict) -> str:
    place, other = verdict.place, verdict.other
    if not (place and other) or other.call < place.call:
        return "wrong aliasing (with an earlier call's result)"
    partner = {Role.INPUT: "an input", Role.OUTPUT: "another output"}.get(other.role, "its state")
    if "does not share" in verdict.message:
        return f"a copy in place of a view of {partner}"
    return f"an alias of {partner} in place of a copy"


def _constructs(graph: Graph, library: Library) -> list[str]:
    """Scaffolding is named too if little else is, as in `graph break + for`."""
    found = [x for x in code_features.features(graph, library) if not is_circumstance(x)]
    named = code_features.naming(found)
    if not code_features.is_specific(named):
        named = code_features.rarest_first(filter(code_features.rarity, found)) or named
    return [each.removeprefix(ARITHMETIC).removeprefix(RESHAPING) for each in named[:_MOST_APIS]]


def _wrong_in_code(verdict: Verdict) -> str | None:
    """None if the usual words for a tensor say it all."""
    assert verdict.place is not None
    number, part = divmod(verdict.place.number, OUTLINE_PARTS)
    if verdict.place.role is not Role.PYTHON or verdict.kind is Kind.ALIASING:
        return None
    where = ["the result", "an attribute", "a global"][min(number, 2)]
    what = {Kind.SHAPE: "shape", Kind.DTYPE: "dtype"}.get(verdict.kind or Kind.VALUE, "values")
    return f"wrong {what if part else 'Python value'} in {where}"
