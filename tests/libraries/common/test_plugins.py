"""A backend, a stage and an ONNX runtime that another package adds through entry points."""

import pickle
import runpy
import subprocess
import sys
import warnings

import pytest

from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries import registry
from neuri.libraries.common import plugins
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Kind
from neuri.stages.stage import Claim

BACKEND = """import torch


def compile(module, example_inputs):
    for node in module.graph.nodes:
        if node.target is torch.sin:
            node.target = torch.cos
        if node.target is torch.tan:
            raise NotImplementedError("tan")
        if node.target is torch.exp:
            raise KeyError("exp")
    module.recompile()
    return module
"""
# It traces a model with `torch.fx`, and has the same faults as the backend.
STAGE = """from neuri.graph.outcome import Outcome
from neuri.libraries.torch.stages.base import Conversion
from neuri.libraries.torch.stages.export import EXPORT
from neuri.stages.errors import ErrorTable
from neuri.stages.stage import Script
from neuri.stages.target import Target


def traced(model):
    import torch
    from toy_compiler.backend import compile

    return compile(torch.fx.symbolic_trace(model), ())


class Fx(Conversion):
    errors = ErrorTable((Outcome.UNSUPPORTED, "^KeyError: 'exp'"))

    def convert(self, model, inputs, variant):
        return traced(model)

    def conversion(self, program, variant):
        return Script(["converted = traced(Model())"], helpers=[__name__])


TARGET = Target("torch.fx", (EXPORT, Fx("fx")))
"""
RUNTIME = """from neuri.runtimes.runtime import Runtime


def evaluate(model, inputs):
    import onnx.reference

    proto = onnx.load_model_from_string(model)
    for node in proto.graph.node:
        if node.op_type == "Tan":
            raise NotImplementedError("Tan")
        if node.op_type == "Exp":
            raise KeyError("Exp")
        node.op_type = node.op_type.replace("Sin", "Cos")
    names = [each.name for each in proto.graph.input]
    return onnx.reference.ReferenceEvaluator(proto).run(None, dict(zip(names, inputs)))


RUNTIME = Runtime("toy-runtime", evaluate, packages=("onnx",))
ABSENT = Runtime("absent", evaluate, packages=("absent_runtime",))
"""
ENTRIES = """[neuri.targets]
toy = toy_compiler.backend:compile
broken = toy_compiler.absent:compile
script = toy_compiler.backend:compile

[neuri.stages]
torch.fx = toy_stage:TARGET
torch.misnamed = toy_stage:Fx

[neuri.runtimes]
evaluated = toy_runtime:RUNTIME
uninstalled = toy_runtime:ABSENT
"""

needs_onnx = pytest.mark.skipif("torch.onnx" not in TorchLibrary().targets, reason="no ONNX")


@pytest.fixture
def library(tmp_path, monkeypatch):
    for name, text in {
        "toy_compiler/__init__.py": "",
        "toy_compiler/backend.py": BACKEND,
        "toy_stage.py": STAGE,
        "toy_runtime.py": RUNTIME,
        "toy_compiler-1.dist-info/METADATA": "Name: toy-compiler\nVersion: 1\n",
        "toy_compiler-1.dist-info/entry_points.txt": ENTRIES,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    registry.expand_targets(["torch"])  # Or its libraries would keep the toys for later tests.
    monkeypatch.syspath_prepend(tmp_path)
    plugins._entries.cache_clear()
    with warnings.catch_warnings():
        yield TorchLibrary()
    plugins._entries.cache_clear()
    for name in ("toy_compiler", "toy_compiler.backend", "toy_stage", "toy_runtime"):
        sys.modules.pop(name, None)


def calling(name):
    return Graph.parse(f"neuri-graph 1 torch\ninput x: float32[3]\ny = torch.{name}(x)")


def test_a_backend_is_listed_and_watched_without_being_imported(library, tmp_path):
    assert {"torch.broken", "torch.toy"} <= set(library.targets)
    assert tmp_path / "toy_compiler" in library.set_up_for(["torch.toy"], "cpu").python_folders()
    assert "toy_compiler" not in sys.modules


def judged(library, target, tmp_path):
    """The verdicts on `tan` and `exp`. First it checks that the wrong `sin` is found and shown."""
    library = pickle.loads(pickle.dumps(library.set_up_for([target], "cpu")))
    judge, pipeline = Judge(library, compile_cache()), library.targets[target].pipeline("default")
    cases = [calling(name) for name in ("neg", "sin", "tan", "exp")]
    right, wrong, *others = judge.judge(target, cases, pipeline=pipeline)
    assert (right.outcome, right.fell_back, wrong.kind) == (Outcome.VALID, False, Kind.VALUE)
    earlier = pipeline._replace(stage=library.targets[target].stages[-2])
    assert not judge.judge(target, [cases[1]], pipeline=earlier)[0].fault

    script = tmp_path / "repro.py"
    claim = Claim("title", pipeline, wrong.kind, wrong.place)
    script.write_text(library.reproducer(cases[1], claim))
    assert "neuri" not in script.read_text()
    with pytest.raises(AssertionError, match="not close"):
        runpy.run_path(str(script), run_name="__main__")
    return others


def test_a_backends_faults_are_found_and_shown_by_a_script(library, tmp_path):
    limit, raises = judged(library, "torch.toy", tmp_path)
    assert limit.outcome is Outcome.UNSUPPORTED
    assert (raises.fault, raises.origin) == (True, "toy_compiler.backend:compile")


def test_a_stages_own_table_says_what_its_errors_mean(library, tmp_path):
    raises, limit = judged(library, "torch.fx", tmp_path)
    assert limit.outcome is Outcome.UNSUPPORTED
    assert (raises.fault, raises.origin) == (True, "toy_compiler.backend:compile")


@pytest.mark.slow
@needs_onnx
def test_a_runtime_is_tested_after_the_exporter(library, tmp_path):
    limit, raises = judged(library, "torch.evaluated", tmp_path)
    assert limit.outcome is Outcome.UNSUPPORTED
    assert (raises.fault, raises.origin) == (True, "toy-runtime")
    keras = KerasLibrary()
    assert ("keras.evaluated" in keras.targets) == ("keras.onnx" in keras.targets)


def test_no_stage_of_ours_imports_a_framework_or_numpy():
    code = """import pickle, sys
from neuri.libraries import registry
targets = [library.targets for library in registry.libraries()]
assert pickle.loads(pickle.dumps(targets)) == targets
print(*{"numpy", "torch", "tensorflow", "keras", "onnx", "onnxruntime"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"\n"


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("torch.misnamed", r"toy-compiler adds torch\.misnamed as toy_stage:Fx.*not a Target"),
        pytest.param("torch.uninstalled", "with: pip install absent_runtime", marks=needs_onnx),
    ],
)
def test_a_target_that_cannot_be_used_is_left_out_and_says_why(library, target, complaint):
    with registry.registered(library):
        assert target not in registry.expand_targets(["torch"])
        with pytest.raises(UserError, match=complaint):
            registry.library_of(target)


def test_a_bad_entry_stops_only_those_who_use_it(library):
    library.set_up_for([], "cpu")
    with pytest.raises(UserError, match=r"torch\.script is taken by neuri and by toy-compiler"):
        library.set_up_for(["torch.script"], "cpu")
    with pytest.raises(UserError, match=r"toy-compiler adds torch\.broken .* does not load"):
        Judge(library, compile_cache()).warm_up("torch.broken")
