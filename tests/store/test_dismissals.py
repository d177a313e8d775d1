"""Samples of what was dismissed."""

import pickle
from pathlib import Path

from neuri.graph import read_graph
from neuri.store import Dismissal, Status, Store
from neuri.store.dismissals import SAMPLES
from tests import fake_library as fake

CASES = [
    Dismissal("rounding", "fake.compiler", fake.chain("neg(_)", source=f"float32[{size}]"))
    for size in range(1, 40)
]


def kept(folder):
    with Store(folder) as store:
        samples = store.dismissals.all()
    return {(each.reason, read_graph(Path(each.graph)).digest) for each in samples}


def test_each_reason_keeps_a_few_and_a_common_one_crowds_out_no_other(tmp_path):
    rare = max(CASES, key=lambda case: case.graph.digest)._replace(reason="randomness")
    for part in [rare, *CASES[:20]], CASES[20:], CASES:
        with Store(tmp_path, write=True) as store:
            for case in [*part, rare._replace(reason="rounding")]:
                store.dismissals.offer(case)
            store.commit(Status())
    lowest = sorted(case.graph.digest for case in CASES)[:SAMPLES]
    assert kept(tmp_path) == {("randomness", rare.graph.digest), *(("rounding", d) for d in lowest)}
    assert len(list((tmp_path / "dismissed").iterdir())) == SAMPLES + 1


def test_a_replaced_sample_stays_until_the_commit(tmp_path):
    falling = sorted(CASES, key=lambda case: -case.graph.digest)
    with Store(tmp_path, write=True) as store:
        store.dismissals.offer(falling[0])
        store.commit(Status())
        for case in falling:
            store.dismissals.offer(case)
    assert kept(tmp_path) == {("rounding", falling[0].graph.digest)}


def test_the_changes_of_several_machines_give_the_samples_of_one_campaign(tmp_path):
    with Store(tmp_path / "hub", write=True) as hub:
        for name, part in {"a": CASES[::2], "b": CASES[1::2], "whole": CASES}.items():
            with Store(tmp_path / name, write=True) as store:
                store.journal = []
                for case in part:
                    store.dismissals.offer(case)
                store.commit(Status())
            for change in pickle.loads(pickle.dumps(store.journal)) if name != "whole" else ():
                hub.apply(change)
        hub.commit(Status())
    assert len(kept(tmp_path / "hub")) == SAMPLES
    assert kept(tmp_path / "hub") == kept(tmp_path / "whole")
