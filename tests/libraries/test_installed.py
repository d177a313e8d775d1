"""Editable installs, whose Python is in a checkout and whose libraries are in site-packages."""

import sys

import pytest

from neuri.errors import UserError
from neuri.fuzz.checkup import check_up
from neuri.libraries.keras.adapter import backends
from neuri.libraries.torch import TorchLibrary
from neuri.measure.compare.meter import Meter


@pytest.fixture
def editable(tmp_path, monkeypatch):
    """The folders of torch in the checkout and in site-packages. Neither has a library yet."""
    checkout, site = tmp_path / "checkout" / "torch", tmp_path / "site" / "torch"
    info = site.with_name("torch-2.14.1.dist-info")
    for folder in (checkout / "lib", site / "lib", info):
        folder.mkdir(parents=True)
    (checkout / "__init__.py").touch()
    (info / "METADATA").write_text("Name: torch\nVersion: 2.14.1\n")
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.syspath_prepend(site.parent)
    monkeypatch.syspath_prepend(checkout.parent)
    return checkout, site


def test_libraries_are_found_where_torch_loads_them(editable):
    checkout, site = (each / "lib" / "libtorch_cpu.so" for each in editable)
    site.touch()
    assert TorchLibrary().native_files() == backends.native_files("torch") == [site]
    checkout.touch()
    assert TorchLibrary().native_files() == [checkout]


def test_the_onnx_runtime_does_not_stand_in_for_the_libraries(editable):
    assert TorchLibrary(["torch.onnx"]).native_files() == []


def test_a_comparison_is_refused_without_the_libraries(editable):
    with pytest.raises(UserError, match="shared objects of torch"):
        Meter.of("torch.eager")


def test_doctor_is_not_ready_without_the_libraries(editable, monkeypatch):
    monkeypatch.setattr("neuri.fuzz.checkup.self_test", lambda thorough: [])
    checks = check_up(lambda *_: None, ["torch"])
    coverage = next(each for each in checks if each.name == "torch coverage")
    assert (coverage.ok, coverage.essential) == (False, True)
    assert "shared objects of torch" in coverage.detail
