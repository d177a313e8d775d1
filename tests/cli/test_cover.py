import json
import sys
from pathlib import Path

import coverage
import pytest
import typer

from neuri.cli.app import app
from neuri.errors import UserError
from neuri.libraries.registry import registered
from tests.coverage.sample import compiled, needs_traps
from tests.measure.cover.toy import install_toy, toy_graph

pytestmark = needs_traps


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with registered(install_toy(tmp_path)):
        yield


@pytest.fixture
def cover(capfd):
    def run(*arguments):
        typer.main.get_command(app).main(["cover", *map(str, arguments)], standalone_mode=False)
        return capfd.readouterr()

    return run


def test_json_is_alone_on_standard_output_and_a_failure_is_told(toy, cover):
    code = "import toy; print('noise'); toy.native.call_sign(-1); exit(5)"
    stdout, stderr = cover("--library", "toy", "--json", "--", sys.executable, "-c", code)
    report = json.loads(stdout)
    assert (report["sites"], report["exit_status"]) == (2, 5)
    assert report["parts"] == [{"name": "libtoy.so", "sites": 2, "total": report["total"]}]
    assert "noise" in stderr and "failed with status 5" in stderr and "Mapping" in stderr


def test_a_folder_is_replayed(toy, cover, tmp_path):
    (tmp_path / "a.graph").write_text(toy_graph("fine", 0))
    (tmp_path / "b.graph").write_text(toy_graph("reject", 1))
    assert json.loads(cover(tmp_path, "--json").out)["sites"] == 3
    assert "Graphs: 1 valid, 1 invalid." in cover(tmp_path).out


def test_mixing_the_two_forms_is_explained(toy, cover, tmp_path):
    with pytest.raises(UserError, match="leave --library out"):
        cover("--library", "toy", tmp_path)
    with pytest.raises(UserError, match="--library torch --"):
        cover("--", "python", "x.py")


@pytest.mark.slow
def test_opinfo_samples_reach_the_kernels_and_autograd(cover):
    pytest.importorskip("expecttest")
    command = [sys.executable, "-m", "neuri.baselines.opinfo", "mul"]
    stdout, stderr = cover("--library", "torch", "--json", "--", *command)
    report, counts = json.loads(stdout), json.loads(stderr.splitlines()[-1])
    assert counts["tests"] == 12 * counts["backward_passes"] > 0
    assert counts["failed_tests"] == report["exit_status"] == 0
    parts = {part["name"]: part for part in report["parts"]}
    assert parts["Autograd"]["sites"] > 100 and parts["at::native, general"]["sites"] > 100
    for field in ("sites", "total"):
        assert sum(part[field] for part in parts.values()) == report[field]


@pytest.mark.slow
def test_a_compilers_arcs_are_counted_apart_and_exported(cover, tmp_path):
    header = "neuri-graph 1 torch\ninput x: float32[2, 3]\n"
    (tmp_path / "valid.graph").write_text(f"{header}y = torch.sin(x)\nreturn y\n")
    (tmp_path / "invalid.graph").write_text(f"{header}y = torch.mm(x, x)\nreturn y\n")
    options = ["--target", "torch.aot_eager", "--coverage-file", tmp_path / ".coverage", "--json"]
    report = json.loads(cover(tmp_path, *options).out)
    assert (report["graphs"]["valid"], report["graphs"]["invalid"]) == (1, 1)
    arcs = {part["name"]: part["sites"] for part in report["python"]}
    assert min(report["sites"], arcs["torch/_dynamo"], arcs["torch/_functorch"]) > 200

    data = coverage.CoverageData(tmp_path / ".coverage")
    data.read()
    reached = {Path(file).name for file in data.measured_files() if data.lines(file)}
    assert "symbolic_convert.py" in reached and "triton.py" not in reached


def test_an_export_that_cannot_work_is_refused_before_the_replay(cover, tmp_path):
    (tmp_path / "a.graph").write_text(
        "neuri-graph 1 torch\ninput x: float32[2]\ny = torch.sin(x)\nreturn y\n"
    )
    with pytest.raises(UserError, match="needs a compiler"):
        cover(tmp_path, "--coverage-file", tmp_path / ".coverage")
    with pytest.raises(UserError, match="cannot write"):
        cover(tmp_path, "--target", "torch.inductor", "--coverage-file", tmp_path / "no" / "file")


def test_functions_are_listed_by_name_whether_reached_or_missed(toy, cover, tmp_path):
    (tmp_path / "a.graph").write_text(toy_graph("fine", -1))
    cover(tmp_path, "--out", tmp_path / "saved")

    def listed(grouping):
        report = json.loads(cover(tmp_path / "saved", "--by", grouping, "--top", 99, "--json").out)
        return {part["name"]: (part["sites"], part["total"]) for part in report["parts"]}

    assert listed("function") == {"sign(int)": (2, 5)}  # With its cold part.
    missed = listed("missed")
    assert missed["pick(int)"] == (0, 6) and "sign(int)" not in missed
    assert list(missed.values()) == sorted(missed.values(), reverse=True)
    namespaces = listed("namespace")
    assert (namespaces["(global)"][0], namespaces["sample"][0]) == (2, 0)
    assert listed("file") == {"libtoy.so": (2, sum(total for _, total in namespaces.values()))}


def test_a_command_has_a_curve_and_is_compared_with_a_folder(toy, cover, tmp_path):
    code = "import toy; toy.native.call_sign(-1)"
    cover("--library", "toy", "--out", tmp_path / "saved", "--", sys.executable, "-c", code)
    curve = json.loads(cover(tmp_path / "saved", "--json").out)["curve"]
    assert (curve[0]["sites"], curve[-1]["sites"]) == (0, 2) and curve[-1]["cpu_seconds"] > 0
    (tmp_path / "a.graph").write_text(toy_graph("fine", 0))
    report = json.loads(cover(tmp_path / "saved", tmp_path, "--by", "function", "--json").out)
    counts = {"both": 1, "only_a": 1, "only_b": 2}
    assert counts.items() <= report.items()
    assert report["parts"] == [{"name": "sign(int)", **counts, "total": 5}]
    assert "Only A" in cover(tmp_path / "saved", tmp_path).out


def test_a_result_that_cannot_be_used_says_why(toy, cover, tmp_path):
    (tmp_path / "a.graph").write_text(toy_graph("fine", 0))
    with pytest.raises(UserError, match="not a file from"):
        cover(tmp_path / "a.graph")
    cover(tmp_path, "--out", tmp_path / "saved")
    (tmp_path / "toy" / "lib" / "libtoy.so").write_bytes(compiled("-O0").read_bytes())
    with pytest.raises(UserError, match="has changed since"):
        cover(tmp_path / "saved")
