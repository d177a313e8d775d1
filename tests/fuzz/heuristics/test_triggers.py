from neuri.fuzz.heuristics.triggers import TriggerRecords


def test_a_trigger_is_trusted_until_most_of_its_graphs_pass():
    records, vague, true = TriggerRecords(), frozenset({"add", "getitem"}), frozenset({"pad"})
    for number in range(9):
        records.note(vague, failed=number == 0)
        records.note(true, failed=number % 2 == 0)
    assert records.trusts(true) and records.trusts(frozenset({"unseen"}))
    assert not records.trusts(vague)
