"""`neuri check` and `neuri reduce`, as a user runs them."""

import json
import subprocess
import sys

import pytest

from tests.oracle.torch_cases import AOT, FAULTS, IS_FAULTY_VERSION, Case

needs_faults = pytest.mark.skipif(not IS_FAULTY_VERSION, reason="this torch has other faults")
SLOW = pytest.mark.slow
BY_NAME = {case.name: case for case in FAULTS}


def neuri(*arguments):
    command = [sys.executable, "-m", "neuri", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def model(folder, body):
    return Case("model", "", "ones(3)", body).write(folder)


@needs_faults
def test_a_fault_is_status_1_with_its_first_stage(tmp_path):
    file = BY_NAME["size_as_data"].write(tmp_path)
    done = neuri("check", file, "--target", AOT, "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 1
    assert (result["verdict"], result["kind"], result["stage"]) == (
        "fault",
        "wrong-shape",
        "dynamo",
    )


def test_a_model_that_no_graph_expresses_is_judged_all_the_same(tmp_path):
    file = model(tmp_path, "return from_numpy(a.detach().numpy() * 2) + a")
    done = neuri("check", file, "--target", "torch.script", "--backward")
    assert done.returncode == 0, done.stderr
    assert "No fault in torch.script" in done.stdout
    assert "cannot be reduced" in done.stdout


@pytest.mark.parametrize(
    ("command", "target", "switch", "reason"),
    [
        ("check", "torch.script", "PYTORCH_JIT=0", "TorchScript is turned off"),
        pytest.param("check", AOT, "TORCH_COMPILE_DISABLE=1", "compiled nothing", marks=SLOW),
        pytest.param("reduce", AOT, "TORCH_COMPILE_DISABLE=1", "compiled nothing", marks=SLOW),
    ],
)
def test_testing_nothing_is_status_4(tmp_path, monkeypatch, command, target, switch, reason):
    monkeypatch.setenv(*switch.split("="))
    out = ["--out", tmp_path / "out"] if command == "reduce" else []
    done = neuri(command, model(tmp_path, "return a + 1"), "--target", target, *out)
    assert done.returncode == 4, done.stderr
    assert reason in done.stdout + done.stderr


@SLOW
def test_a_compiler_without_pythons_headers_is_no_fault(tmp_path, monkeypatch):
    compiler = tmp_path / "g++"
    compiler.write_text(
        "#!/bin/bash\n"
        'args=(); for a; do [[ $a == *include/python3* ]] || args+=("$a"); done\n'
        'exec g++ "${args[@]}"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    done = neuri("check", model(tmp_path, "return a + 1"), "--target", "torch.inductor")
    assert (done.returncode, "Python.h" in done.stderr) == (2, True), done.stdout
    checks = json.loads(neuri("doctor", "torch", "--json").stdout)["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["C++ compiler"]


def test_an_ordinary_error_in_eager_mode_is_status_2(tmp_path):
    done = neuri("check", model(tmp_path, "return a + ones(4)"), "--target", "torch.inductor")
    assert done.returncode == 2
    assert "must match the size of tensor b (4)" in done.stderr


def test_a_signal_in_eager_mode_is_a_fault(tmp_path):
    file = model(tmp_path, "import ctypes; ctypes.string_at(0)")
    done = neuri("check", file, "--target", "torch.inductor", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["kind"], result["stage"]) == (1, "crash", "eager")


@pytest.mark.parametrize(
    ("text", "target", "complaint"),
    [
        (None, "torch.eager", "no such file"),
        ("neuri-graph 1 torch\ninput x: float32[2)\n", "torch.eager", "case.graph:2"),
        ("neuri-graph 1 torch\ny = torch.load('x')\n", "torch.eager", "torch.load"),
        ("", "inductor", "Did you mean torch.inductor?"),
    ],
)
def test_bad_input_is_status_2(tmp_path, text, target, complaint):
    file = tmp_path / "case.graph"
    if text is not None:
        file.write_text(text)
    done = neuri("check", file, "--target", target)
    assert done.returncode == 2
    assert complaint in done.stderr


@needs_faults
@SLOW
def test_a_model_reduces_to_a_script_that_needs_only_torch(tmp_path):
    body = "z = b.sin().relu(); a.add_(1); return (a.as_strided((3,), (2,)) * z).cos()"
    file = Case("padded", "", "arange(12.)[::2], rand(3)", body).write(tmp_path)
    done = neuri("reduce", file, "--target", AOT, "--out", tmp_path / "out", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["nodes"], result["stage"]) == (3, "aot_eager")
    script = (tmp_path / "out" / result["id"] / "repro.py").read_text()
    assert "neuri" not in script
    assert "torch.testing.assert_close(actual, expected, equal_nan=True)" in script
    report = (tmp_path / "out" / result["id"] / "report.md").read_text()
    assert "| Other references that agree with eager mode | float64 |" in report
