import math
import time
from contextlib import closing

import pytest

from neuri.fuzz.heuristics.lookalikes import Lookalikes
from neuri.fuzz.settings import Settings
from neuri.fuzz.suspects import Suspects
from neuri.graph.outcome import Outcome
from neuri.oracle import Kind, Verdict
from neuri.store import Store
from neuri.triage import Dismissed, Investigator, Known, Suspect
from neuri.triage.known import KnownFault
from tests.fake_library import FakeLibrary, chain

WRONG = Verdict(Outcome.FAULT, Kind.VALUE, variant="default")


def suspect(*calls):
    return Suspect(chain(*calls), "fake.compiler", WRONG)


def test_a_known_trigger_makes_a_lookalike_and_its_operator_alone_gets_one_try():
    library, trigger = FakeLibrary(), frozenset({"roll", "roll negative"})
    fault = KnownFault("id", "roll", "wrong-value", "fused", triggers=frozenset({trigger}))
    lookalikes, known = Lookalikes(library), Known(library, (fault,))
    like, unlike, other = (
        lookalikes.look_of(suspect(call), known) for call in ("roll(_, -2)", "roll(_, 2)", "neg(_)")
    )
    assert [*map(lookalikes.familiarity, (like, unlike, other))] == [1, 0.5, 0]
    lookalikes.note(unlike, 5.0, found=False)
    assert lookalikes.familiarity(unlike) == 1


def test_lookalikes_get_an_ever_smaller_share_and_a_finding_wastes_nothing():
    lookalikes = Lookalikes(FakeLibrary())
    look, tries = lookalikes.look_of(suspect("neg(_)"), None), []
    for searched in range(1, 10_000):
        if lookalikes.have_time(searched):
            lookalikes.note(look, 5.0, found=False)
            tries.append(searched)
    early, late = (sum(low <= each < low + 1000 for each in tries) for low in (0, 9000))
    assert early > 3 * late > 0
    lookalikes.note(look, 1e6, found=True)
    assert lookalikes.have_time(20_000)


def test_triage_takes_what_looks_new_first_and_loses_no_lookalike(tmp_path, monkeypatch):
    order = []

    def investigate(_, case):
        order.append(case.graph.apis[-1])
        return Dismissed("not repeated")

    monkeypatch.setattr(Investigator, "investigate", investigate)
    monkeypatch.setattr(Suspects, "_rules", None)
    settings = Settings(out=tmp_path / "out", cache=tmp_path)
    with (
        Store(settings.out, write=True) as store,
        closing(Suspects(FakeLibrary(), store, settings, pytest.fail)) as suspects,
    ):

        def drain(search_seconds):
            while suspects.busy or suspects.investigate_next(math.inf, search_seconds):
                suspects.collect()
                time.sleep(0.001)

        for common in [], ["copy(_)"], ["add(_, _)"], ["copy(_)", "add(_, _)"]:
            suspects.add(suspect(*common, "neg(_)"), "")
        suspects.add(suspect(*["abs(_)"] * 9), "")
        drain(0)
        assert (order, store.suspects.count_pending()) == (["fake.neg"] * 2 + ["fake.abs"], 2)
        drain(math.inf)
        assert (len(order), store.suspects.count_pending()) == (5, 0)
