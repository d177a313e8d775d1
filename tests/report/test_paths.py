"""What is meant to be posted has no path of the machine."""

from dataclasses import replace

from neuri.graph.outcome import Outcome
from neuri.oracle import Kind, Verdict
from neuri.report import render
from neuri.store import Store
from neuri.triage import Investigator, Suspect
from neuri.triage.finding import Fault
from neuri.triage.titles import plain_title
from tests import fake_library as fake
from tests.coverage.sample import needs_traps


def test_a_report_keeps_the_traceback_without_its_folders(tmp_path):
    graph = fake.chain("transpose(_)", "transpose(_)")
    verdict = Verdict(Outcome.FAULT, Kind.EXCEPTION, "IndexError: no axis", "default")
    with Investigator(fake.FakeLibrary(), tmp_path, tmp_path, fake.rules()) as triage:
        finding = triage.investigate(Suspect(graph, "fake.compiler", verdict))
    report = finding.reproducer.with_name("report.md").read_text()
    assert 'File "fake_library.py", line' in report
    assert 'File "/' not in report and str(tmp_path) not in report


def test_a_title_which_heads_the_reproducer_has_no_path_or_escape():
    verdict = Verdict(Outcome.FAULT, Kind.EXCEPTION, "OSError: \x1b[1m no /data/jo/k.so")
    fault = Fault(fake.chain("neg(_)"), "fake.eager", None, verdict)
    assert plain_title(fault, fake.FakeLibrary()) == r"[eager] neg: OSError: \x1b[1m no k.so"


@needs_traps
def test_a_page_has_none_from_errors_or_from_what_an_earlier_version_stored(
    campaign, seeds, tmp_path
):
    (seeds / "crash.graph").write_text(fake.chain("pad(_, -1)").text())
    status, listener = campaign(runs=5)
    finding, out = listener.findings[0], tmp_path / "out"
    (out / "findings" / finding.id / "repro.py").write_text('load("/data/jo/ops.so")')
    damaged = next(out.glob("corpus/**/*.graph"))
    damaged.write_text("nonsense")
    with Store(out, write=True) as store:
        store.findings.add(replace(finding, title="cannot open /data/jo/k.so"))
        store.commit(status)
    page = render(out, lambda *_: None)
    assert "cannot open k.so" in page and "ops.so" in page and damaged.name in page
    assert "/data/jo" not in page and str(tmp_path) not in page
