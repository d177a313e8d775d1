"""A finding's folder: the reduced graph, its reproducer, a report, and what recognises it."""

import json
import platform
import re
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import jinja2

from neuri import __version__
from neuri.code.constructs import RESHAPING
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, copy_arrays, read_graph
from neuri.graph.uses import producers
from neuri.libraries.common.library import Library
from neuri.libraries.common.overrides import spelt
from neuri.oracle.verdict import WRONG_RESULTS, Kind
from neuri.process import sanitizers
from neuri.process.installed import package_version
from neuri.stages.observation import Role
from neuri.text import public
from neuri.triage import code_features, identity, titles
from neuri.triage.circumstances import circumstances
from neuri.triage.diagnosis import Diagnosis
from neuri.triage.finding import Fault, Finding
from neuri.triage.known import KnownFault
from neuri.triage.writes import write_needs

GRAPH, REPRODUCER, REPORT = f"reduced{SUFFIX}", "repro.py", "report.md"
# The form that reduction reached, if `GRAPH` is more ordinary. Later cases are compared with it.
_MINIMAL = f"minimal{SUFFIX}"
_RECORD = "known.json"
_OVERRIDES = "settings.txt"
_SETS = ("variants", "related", "form", "parts")  # Of a `KnownFault`. JSON has only lists.
_OUTPUT_LINES = 12
_SEARCHED_WORDS = 8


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
    ranked = sorted(apis, key=lambda api: titles.telling(api, library))
    return ranked[-1] if ranked else ""


def write_case(folder: Path, graph: Graph, script: str) -> None:
    (folder / GRAPH).write_text(graph.text(), encoding="utf-8")
    (folder / REPRODUCER).write_text(script, encoding="utf-8")
    copy_arrays(graph, folder)


def write_minimal(folder: Path, graph: Graph) -> None:
    (folder / _MINIMAL).write_text(graph.text(), encoding="utf-8")
    copy_arrays(graph, folder)


def write_report(
    folder: Path,
    finding: Finding,
    diagnosis: Diagnosis,
    library: Library,
    output: str,
    sanitized: str = "",
) -> None:
    fault, pipeline = diagnosis.fault, diagnosis.fault.pipeline
    template = files(__package__).joinpath("report.md.jinja").read_text()
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    if overrides := spelt(library.overrides) if fault.pipeline else ():
        (folder / _OVERRIDES).write_text("".join(f"{x}\n" for x in overrides), encoding="utf-8")
    stages = library.targets[fault.target].stages
    text = environment.from_string(template).render(
        finding=finding,
        verdict=fault.verdict,
        origin=identity.telling_origin(fault.verdict),
        deprecated=any(each.deprecated for each in stages),
        as_if=fault.as_if,
        diagnosis=diagnosis,
        location=diagnosis.location,
        examination=diagnosis.examination,
        needs=diagnosis.needs,
        kept=_needs(fault.graph, library),
        settings=pipeline.stage.settings(pipeline.variant) if pipeline else (),
        tracker=library.tracker,
        searches=_searches(diagnosis, library),
        stage=pipeline and pipeline.stage,
        earlier_stages=stages[: stages.index(fault.pipeline.stage)] if fault.pipeline else (),
        script=(folder / REPRODUCER).read_text(encoding="utf-8").rstrip(),
        output=sanitizers.excerpt(output)
        or "\n".join(output.strip().splitlines()[-_OUTPUT_LINES:]),
        sanitized=sanitized,
        overrides=overrides,
        versions=versions(fault, library),
    )
    (folder / REPORT).write_text(public(text), encoding="utf-8")


def versions(fault: Fault, library: Library) -> dict[str, str | None]:
    """Of all that runs the fault's script."""
    target = library.targets[fault.target]
    stage = fault.pipeline.stage if fault.pipeline else target.stages[0]
    return {
        library.name: library.version(),
        **{x.name: x.version for x in target.panels.get(fault.variant, ()) if x.version},
        **{x: package_version(x, f"{x}-cpu", f"{x}-gpu") or "unknown" for x in stage.packages()},
        "Python": platform.python_version(),
        "System": platform.platform(),
        "Processor": _processor(),
        "neuri": __version__,
    }


def _searches(diagnosis: Diagnosis, library: Library) -> list[str]:
    """Issues name the operator, or else the faulty part or the error."""
    fault = diagnosis.fault
    operator = first_wrong_node(fault, library).rpartition(".")[2]
    names = [operator] if operator else titles.operators(fault, library)[:2]
    stage = "" if diagnosis.examination.blames_eager or fault.stage == "eager" else fault.stage
    found = [" ".join([*names, stage]).strip()]
    found += [x for part in diagnosis.location.parts if "_" in (x := re.split("[ .]", part)[-1])]
    if fault.kind in (Kind.EXCEPTION, Kind.ASSERTION):
        # Numbers, such as an object's address, would keep a search from finding another's report.
        said = fault.verdict.message.partition(":")[2].split()
        plain = [word for word in said if not any(map(str.isdigit, word))]
        found.append(" ".join(plain[:_SEARCHED_WORDS]))
    return [f"`{each.replace('`', '')}`" for each in dict.fromkeys(found) if each]


def read_overrides(folder: Path) -> tuple[str, ...]:
    """What `--set` was when the finding in this folder was made."""
    file = folder / _OVERRIDES
    return tuple(file.read_text(encoding="utf-8").splitlines()) if file.exists() else ()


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
            record["graph"] = _graph_text(path.with_name(_MINIMAL)) or _graph_text(
                path.with_name(GRAPH)
            )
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
