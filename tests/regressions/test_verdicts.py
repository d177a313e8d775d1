"""`check` on the published faults, and on models whose right verdict is known.

Each test's id begins with its target: select with `-k torch.`, `-k tf.xla` or `-k keras`.
"""

from contextlib import ExitStack, closing
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest

from tests.regressions.index import CASES, FINDINGS
from tests.regressions.judge import Checker, identifier

pytestmark = pytest.mark.slow

_CONSTRAINTS = (Path(__file__).parents[2] / "constraints.txt").read_text().splitlines()
_PINNED = dict(line.split("==") for line in _CONSTRAINTS if "==" in line)
# By library, or by target for one that needs more.
_PACKAGES = {
    "torch": ("torch",),
    "torch.onnx": ("torch", "onnx", "onnxruntime", "onnxscript"),
    "tf": ("tensorflow",),
    "keras": ("keras", "torch", "tensorflow", "jax"),
}
_NO_FAULT = ("ok", "dismissed", "unsupported")


class KnownWrongVerdict(Exception):
    """The only failure that an xfail accepts, so that any other wrong verdict shows too."""


def _library(target):
    return target.partition(".")[0]


@cache
def _is_pinned(package):
    builds = (metadata.distributions(name=name) for name in (package, f"{package}-cpu"))
    return any(each.version.partition("+")[0] == _PINNED[package] for b in builds for each in b)


def _missing(target):
    packages = _PACKAGES.get(target) or _PACKAGES[_library(target)]
    return [f"{each}=={_PINNED[each]}" for each in packages if not _is_pinned(each)]


def _param(entry, *marks):
    missing = _missing(entry.target)
    skip = pytest.mark.skipif(bool(missing), reason=f"the verdict is for {', '.join(missing)}")
    return pytest.param(entry, id=f"{entry.target}-{entry.name}", marks=[skip, *marks])


def _finding_param(finding):
    xfail = pytest.mark.xfail(bool(finding.flaky), reason=finding.flaky, raises=AssertionError)
    return _param(finding, xfail)


def _is_right(case):
    return (
        case.given.partition(":")[0] in _NO_FAULT
        if case.right == "benign"
        else case.given == case.right
    )


def _case_param(case):
    reason = f"it is {case.right}, and check says {case.given}"
    xfail = pytest.mark.xfail(
        not _is_right(case), reason=reason, raises=KnownWrongVerdict, strict=True
    )
    return _param(case, xfail)


@pytest.fixture(scope="module")
def check():
    """Starts a library's fork server when its first case comes."""
    targets = sorted({each.target for each in (*FINDINGS, *CASES) if not _missing(each.target)})
    with ExitStack() as servers:

        @cache
        def checker(library):
            own = [target for target in targets if _library(target) == library]
            return servers.enter_context(closing(Checker(library, own)))

        def check(entry, **options):
            return checker(_library(entry.target)).check(entry.file, entry.target, **options)

        yield check


@pytest.mark.parametrize("finding", [_finding_param(each) for each in FINDINGS])
def test_a_published_fault_is_reported_under_its_id(check, finding):
    report = check(finding, variant=finding.variant)
    assert (report.verdict, report.kind) == ("fault", finding.kind), report
    assert (report.stage, report.variant) == (finding.stage, finding.variant), report
    if finding.released:
        assert identifier(finding.released) in report.released, report
    else:
        assert (report.signature, report.id) == (finding.signature, finding.id or finding.name)
    assert report.claim == finding.claim, report


@pytest.mark.parametrize("case", [_case_param(each) for each in CASES])
def test_a_model_gets_its_known_verdict(check, case):
    report = check(case, backward=case.backward)
    detail = {"fault": report.kind, "dismissed": report.reason}.get(report.verdict)
    given = f"{report.verdict}: {detail}" if detail else report.verdict
    if given == case.given and not _is_right(case):
        raise KnownWrongVerdict(report)
    if case.right == "benign" and case.given.startswith("dismissed"):
        # Whether the two sides differ at all depends on the processor, and on what memory holds.
        assert given in (case.given, "ok"), report
    else:
        assert given == case.given, report
