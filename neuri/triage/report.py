"""A finding's folder: the reduced graph, its reproducer, a report, and what recognises it."""

import json
import platform
import textwrap
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import jinja2

from neuri import __version__
from neuri.code.constructs import ARITHMETIC, RESHAPING
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, copy_arrays, read_graph
from neuri.graph.uses import producers
from neuri.libraries.common.library import Library
from neuri.oracle.verdict import WRONG_RESULTS, Kind, Verdict
from neuri.process import sanitizers
from neuri.stages.observation import OUTLINE_PARTS, Role
from neuri.text import public
from neuri.triage import code_features
from neuri.triage.circumstances import circumstances, is_circumstance
from neuri.triage.finding import Fault, Finding, symptom_of
from neuri.triage.identity import PLUMBING, error_site, needing
from neuri.triage.known import KnownFault
from neuri.triage.writes import write_needs

GRAPH, REPRODUCER, REPORT = f"reduced{SUFFIX}", "repro.py", "report.md"
_RECORD = "known.json"
_SETS = ("variants", "related", "form", "parts")  # Of a `KnownFault`. JSON has only lists.
_OUTPUT_LINES = 12
_TITLE_LENGTH, _TITLE_APIS = 140, 4


def first_wrong_node(fault: Fault, library: Library) -> str:
    """The API of the node to blame. In a reduced graph, the nodes before it are right."""
    if fault.verdict.blame and fault.verdict.blame.api:
        return fault.verdict.blame.api
    program, place = fault.graph.program(), fault.verdict.place
    if fault.kind in WRONG_RESULTS and place and place.role is Role.OUTPUT:
        returned = program.returns[place.number : place.number + 1]
        if returned and (node := producers(program)[returned[0]]) is not None:
            return program.nodes[node].api
    apis = [node.api for node in program.nodes]
    ranked = sorted(apis, key=lambda api: _rank(api, library))
    return ranked[-1] if ranked else ""


def _rank(api: str, library: Library) -> int:
    """Higher for an operator that is likelier to be the cause."""
    return {None: 2, PLUMBING: 0}.get(library.family(api), 1)


def title(fault: Fault, library: Library) -> str:
    """Such as `[inductor, dynamic] avg_pool2d: wrong gradient`."""
    verdict, blame = fault.verdict, fault.verdict.blame
    apis = [blame.api] if blame and blame.api else fault.graph.apis
    # A title has room for only a few operators, and the unusual ones say the most.
    telling = sorted(dict.fromkeys(apis), key=lambda api: _rank(api, library))[-_TITLE_APIS:]
    names = dict.fromkeys(api.rpartition(".")[2] for api in apis if api in telling)
    operators = " + ".join(names) or "an empty model"
    if fault.graph.has_code:
        operators = _constructs(fault.graph, library)
    operators += needing(fault.graph.program())
    modes = [mode.name for mode in fault.graph.program().modes]
    operators += f" under {' of '.join(modes)}" if modes else ""
    what = {
        "wrong-value": "wrong values",
        "wrong-gradient": "wrong gradient",
        "wrong-dtype": "wrong dtype",
        "wrong-shape": "wrong shape",
        "aliasing": "wrong aliasing",
        "memory": "runs out of memory",
        "internal-assertion": error_site(verdict),
    }.get(symptom_of(verdict)) or verdict.message.partition("\n")[0]
    if fault.graph.has_code and verdict.place and fault.kind in WRONG_RESULTS:
        what = _wrong_in_code(verdict) or what
    if fault.as_if:
        what += f", as if {fault.as_if.api.rpartition('.')[2]} had another argument"
    variant = fault.variant
    where = fault.stage if variant in ("default", "") else f"{fault.stage}, {variant}"
    if blame:
        where = ", ".join(filter(None, (blame.who, blame.phase)))
    return textwrap.shorten(
        public(f"[{where}] {operators}: {what}"), _TITLE_LENGTH, placeholder=" ..."
    )


def _constructs(graph: Graph, library: Library) -> str:
    """Scaffolding is named too if little else is, as in `graph break + for`."""
    found = [x for x in code_features.features(graph, library) if not is_circumstance(x)]
    named = code_features.naming(found)
    if not code_features.is_specific(named):
        named = code_features.rarest_first(filter(code_features.rarity, found)) or named
    plain = (each.removeprefix(ARITHMETIC).removeprefix(RESHAPING) for each in named[:_TITLE_APIS])
    return " + ".join(plain) or "plain code"


def _wrong_in_code(verdict: Verdict) -> str | None:
    """None if the usual words for a tensor say it all."""
    assert verdict.place is not None
    number, part = divmod(verdict.place.number, OUTLINE_PARTS)
    if verdict.place.role is not Role.PYTHON or verdict.kind is Kind.ALIASING:
        return None
    where = ["the result", "an attribute", "a global"][min(number, 2)]
    what = {Kind.SHAPE: "shape", Kind.DTYPE: "dtype"}.get(verdict.kind or Kind.VALUE, "values")
    return f"wrong {what if part else 'Python value'} in {where}"


def write_case(folder: Path, graph: Graph, script: str) -> None:
    (folder / GRAPH).write_text(graph.text(), encoding="utf-8")
    (folder / REPRODUCER).write_text(script, encoding="utf-8")
    copy_arrays(graph, folder)


def write_report(
    folder: Path, finding: Finding, fault: Fault, library: Library, output: str, sanitized: str = ""
) -> None:
    template = files(__package__).joinpath("report.md.jinja").read_text()
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    target = library.targets[fault.target]
    stages, panel = target.stages, target.panels.get(finding.variant, ())
    text = environment.from_string(template).render(
        finding=finding,
        verdict=fault.verdict,
        as_if=fault.as_if,
        needs=_needs(fault.graph, library),
        parts=sorted(fault.parts),
        earlier_stages=stages[: stages.index(fault.pipeline.stage)] if fault.pipeline else (),
        script=(folder / REPRODUCER).read_text(encoding="utf-8").rstrip(),
        output=sanitizers.excerpt(output)
        or "\n".join(output.strip().splitlines()[-_OUTPUT_LINES:]),
        sanitized=sanitized,
        versions={
            library.name: library.version(),
            **{voter.name: voter.version for voter in panel if voter.version},
            "Python": platform.python_version(),
            "System": platform.platform(),
            "Processor": _processor(),
            "neuri": __version__,
        },
    )
    (folder / REPORT).write_text(public(text), encoding="utf-8")


def _needs(graph: Graph, library: Library) -> list[str]:
    if not graph.has_code:
        return sorted(circumstances(graph.program()) | write_needs(graph.program(), library))
    found = code_features.rarest_first(code_features.features(graph, library))
    return [each.removeprefix(RESHAPING) for each in found if code_features.rarity(each)]


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def write_known(folder: Path, known: KnownFault) -> None:
    record = asdict(known)  # The file keeps the keys that earlier releases wrote.
    record["clues"] = sorted(record.pop("crash_signatures"))
    record["patterns"] = sorted(map(sorted, record.pop("triggers")))
    record |= {name: sorted(record[name]) for name in _SETS}
    del record["graph"]  # It has its own file.
    draft = folder / f"{_RECORD}.new"
    draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / _RECORD)


def read_known(findings: Path, library: str) -> tuple[KnownFault, ...]:
    faults = []
    for path in sorted(findings.glob(f"{'[0-9a-f]' * 10}/{_RECORD}")):  # No user's copy of one.
        try:
            record = json.loads(path.read_bytes())
            crashes = frozenset(record.pop("clues"))
            triggers = frozenset(map(frozenset, record.pop("patterns")))
            record |= {name: frozenset(record.get(name, ())) for name in _SETS}
            record["graph"] = _graph_text(path.with_name(GRAPH))
            faults.append(KnownFault(**record, crash_signatures=crashes, triggers=triggers))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path} is damaged: delete it ({error})") from error
    return tuple(each for each in faults if each.signature.startswith(f"{library} "))


def _graph_text(path: Path) -> str:
    """Empty if the user has deleted or broken the file. The fault is still known without it."""
    try:
        return read_graph(path).text()
    except UserError:
        return ""
