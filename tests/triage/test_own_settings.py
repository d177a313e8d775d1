"""A campaign's quick settings may fail in other places than a user's do."""

from neuri.stages.target import Target
from neuri.triage import Finding, Investigator
from neuri.triage.investigator import QUICK_ONLY
from tests import fake_library
from tests.fake_library import chain
from tests.triage.planted import Opaque, PlantedLibrary
from tests.triage.test_duplicates import investigate


class Unsteady(Opaque):
    """Its `neg` is wrong only with quick settings."""

    def run(self, executor, job):
        self.off = None if job.quick else "fake.neg"
        return super().run(executor, job)


class UnsteadyLibrary(PlantedLibrary):
    def own_targets(self):
        return [*super().own_targets(), Target("fake.unsteady", (Unsteady("unsteady"),))]


def test_a_fault_of_the_quick_settings_alone_hides_no_true_fault_beside_it(tmp_path):
    graphs = chain("neg(_)"), chain("neg(_)", "abs(_)"), chain("floor(_)", "neg(_)")
    for number, graph in enumerate(graphs):
        findings = tmp_path / str(number)
        with Investigator(UnsteadyLibrary(), findings, tmp_path, fake_library.rules()) as triage:
            [result] = investigate(triage, "fake.unsteady", graph)
        if number:
            assert isinstance(result, Finding) and "neg" not in result.title
        else:
            assert result == QUICK_ONLY
