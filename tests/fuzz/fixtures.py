"""Fixtures that run campaigns on the fake library."""

from dataclasses import replace

import pytest

from neuri.fuzz import coordinator
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.settings import Settings
from neuri.libraries.registry import registered
from tests import fake_library as fake
from tests.fuzz.guided_fake import Listener, build


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library"))


@pytest.fixture
def seeds(tmp_path):
    folder = tmp_path / "seeds"
    folder.mkdir()
    (folder / "good.graph").write_text(fake.chain("relu(_)", "pad(_, 2)", "sum(_, 1)").text())
    return folder


@pytest.fixture
def campaign(library, seeds, tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    # Triage of the fake library is so cheap that it need not wait for its share.
    monkeypatch.setattr(coordinator, "_TRIAGE_SHARE", 0.999)
    # A hang costs a second, so only the test of hangs can meet the planted one.
    rules = tmp_path / "fake.rules"
    rules.write_text(fake._RULES.replace("-8 <= shift", "0 <= shift"))

    def run(out="out", library=library, listener=None, runner=run_campaign, **changes):
        settings = Settings(tmp_path / out, tmp_path, (seeds,), ("fake.eager",), rules=(rules,))
        listener = listener or Listener()
        with registered(library):
            status = runner(replace(settings, **{"runs": 400, **changes}), listener)
        return status, listener

    run.rules = rules
    return run
