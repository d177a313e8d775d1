import pytest

from neuri.coverage import Numbering
from tests.measure.cover.toy import install_toy


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return install_toy(tmp_path)


@pytest.fixture
def numbering(toy):
    return Numbering.of(toy.native_files())
