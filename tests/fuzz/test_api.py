import pytest

from neuri import api
from neuri.libraries.registry import registered
from neuri.store.notes import Mark, Notes
from tests import fake_library as fake
from tests.coverage.sample import needs_traps


@needs_traps
def test_a_program_runs_a_campaign_and_reads_it(campaign, library, seeds, tmp_path, caplog):
    (seeds / "crash.graph").write_text(fake.chain("pad(_, -1)").text())
    config = tmp_path / "settings.toml"
    config.write_text(f'rules = "{campaign.rules.name}"\nout = "out"\ntarget = "fake.compiler"')
    (seeds / "broken.graph").write_text("nonsense")
    with registered(library):
        summary = api.mutate(
            str(seeds), config=config, target="fake.eager", jobs=1, until=lambda s: s.findings > 0
        )
    assert summary == api.status(tmp_path / "out") and summary.runs >= summary.valid > 0
    [finding, *_] = api.findings(tmp_path / "out")
    assert (finding.target, finding.state) == ("fake.eager", "open")
    assert finding.reproducer.is_file() and "broken.graph" in caplog.text
    Notes(Mark.FILED).write(finding.reproducer.parent)
    assert (finding.mark, api.findings(tmp_path / "out")[0].mark) == ("open", "filed")


def test_bad_usage_is_a_user_error(tmp_path):
    with pytest.raises(api.UserError, match=r"Did you mean 8h\?"):
        api.mutate(time="8:00", out=tmp_path, runs=1)
    with pytest.raises(api.UserError, match="not a campaign"):
        api.status(tmp_path)
