from importlib.metadata import version

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Kind, Verdict
from neuri.triage.finding import Fault
from neuri.triage.report import versions

ONNX = ("onnx", "onnxruntime", "onnxscript")
MACHINE = {"Python", "System", "Processor", "neuri"}


@pytest.mark.parametrize(
    ("target", "stage", "packages"),
    [
        ("torch.inductor", "", ["torch"]),
        ("torch.onnx", "onnx-exporter", ["torch", *ONNX]),
        ("torch.onnx", "export", ["torch"]),
        ("torch.openvino", "", ["torch", "openvino", *ONNX]),
        ("keras.onnx", "", ["keras", "torch", *ONNX]),
        ("keras.eager", None, ["keras", "torch"]),
    ],
)
def test_a_report_has_the_version_of_each_package_that_its_script_runs(
    monkeypatch, target, stage, packages
):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    library = known_library(target.partition(".")[0])
    if target not in library.targets:
        pytest.skip(f"{target} is not installed")
    graph = Graph.parse(f"neuri-graph 1 {library.name}\ninput x: float32[2]\nreturn x")
    pipeline = None if stage is None else library.targets[target].pipeline("default", stage)
    listed = versions(Fault(graph, target, pipeline, Verdict(Outcome.FAULT, Kind.VALUE)), library)
    assert listed.keys() == {*packages, *MACHINE}
    assert all(listed[each] == version(each) for each in packages[1:])
