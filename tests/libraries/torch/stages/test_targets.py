"""Every variant of every target passes a healthy graph, and so does its reproducer."""

import os
import runpy
import tempfile
import warnings

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Verdict
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from tests.pipelines import through

LIBRARY = TorchLibrary()


def graph(text):
    return Graph.parse(f"neuri-graph 1 torch\n{text}")


INFERENCE = graph("""
input x: float32[3, 4] strides(1, 3) = normal(seed=1)
weight w: float32[4] = normal(seed=2)
a: float32[3, 4] = torch.mul(x, w)
b = torch.nn.Linear(4, 2)(a)
return b, a
""")
TRAINING = graph("""
input x: float32[3, 4] grad = normal(seed=1)
weight w: float32[4] grad = normal(seed=2)
a: float32[3, 4] = torch.mul(x, w)
b: float32[3, 4] = torch.Tensor.add_(a, x)
c = torch.nn.BatchNorm1d(4)(b)
run train(steps=2, rate=0.1)
""")
RESHAPED = graph("""
input x: float32[3, 4] grad = normal(seed=1)
a = torch.softmax(x, 0)
run forward()
run backward(shapes=[[5, 4]])
""")
PIECES = graph("""
input x: float32[4, 4] = normal(seed=1)
a, b = torch.split(x, 2)
c = torch.cat([a, b])
d = torch.mm(c, x)
""")
GRAPHS = {"inference": INFERENCE, "training": TRAINING, "reshaped": RESHAPED, "pieces": PIECES}
VARIANTS = {
    "torch.eager": {
        "inference": ["scalar", "contiguous", "precision"],
        "training": ["scalar", "out-of-place"],
    },
    "torch.aot_eager": {"reshaped": ["default", "dynamic"]},
    "torch.inductor": {
        "inference": ["default", "dynamic", "freezing", "parallel", "max-autotune", "own-flags"],
        "training": ["default", "dynamic", "parallel", "own-flags"],
        "pieces": ["default", "dynamic", "split-cat", "parallel", "planned", "own-flags"],
    },
    "torch.script": {
        "inference": ["script", "trace", "optimized"],
        "training": ["script", "trace"],
        "reshaped": ["script"],
    },
    "torch.export": {
        "inference": ["default", "decomposed", "dynamic"],
        "training": ["default", "dynamic"],
        "reshaped": [],
    },
}
# These take longest to build.
SLOW = ("parallel", "own-flags", "planned", "max-autotune")
CASES = [
    pytest.param(target, name, variant, marks=[pytest.mark.slow] * (variant in SLOW))
    for target, graphs in VARIANTS.items()
    for name, variants in graphs.items()
    for variant in variants
]


@pytest.fixture(scope="module")
def judge():
    with warnings.catch_warnings():
        made = Judge(LIBRARY, compile_cache())
        yield made
        made.close()


@pytest.mark.parametrize("target", VARIANTS)
def test_a_graph_gets_the_variants_that_suit_it(judge, target):
    suiting = {name: judge.variants(target, GRAPHS[name]) for name in VARIANTS[target]}
    if target == "torch.eager":  # The other relations have tests of their own.
        listed = {"scalar", "contiguous", "out-of-place", "precision"}
        suiting = {name: [v for v in found if v in listed] for name, found in suiting.items()}
    assert suiting == VARIANTS[target]


@pytest.mark.parametrize(("target", "name", "variant"), CASES)
def test_a_healthy_graph_passes(judge, target, name, variant):
    pipeline = LIBRARY.targets[target].pipeline(variant)
    [verdict] = judge.judge(target, [GRAPHS[name]], pipeline=pipeline)
    assert (verdict.outcome, verdict.fell_back) == (Outcome.VALID, False), verdict
    assert verdict.dismissed in (None, "negligible error"), verdict


def test_only_a_product_with_a_matrix_of_weights_is_tuned(judge):
    def suits(dtype, role):
        sources = f"input x: {dtype}[2, 2]\n{role} w: {dtype}[2, 2]\nweight b: {dtype}[2]"
        model = graph(f"{sources}\ny: {dtype}[2, 2] = torch.addmm(b, x, w)")
        return "max-autotune" in judge.variants("torch.inductor", model)

    assert suits("float32", "weight")
    assert not suits("float32", "input") and not suits("float64", "weight")


def test_a_write_that_no_mode_can_see_is_not_rewritten(judge):
    def suits(api):
        model = graph(
            f"input x: float32[2, 2]\ninput y: float32[2, 2]\nz = torch.{api}(x, x, out=y)"
        )
        return "out-of-place" in judge.variants("torch.eager", model)

    assert (suits("mm"), suits("chain_matmul")) == (True, False)


def test_a_transform_is_for_torch_compile_alone(judge):
    model = graph("input x: float32[3, 2]\ny = torch.softmax(x, 0)\nunder vjp()")
    assert not judge.variants("torch.export", model)
    [verdict] = judge.judge("torch.aot_eager", [model], pipeline=through("torch", "aot_eager"))
    assert (verdict.outcome, verdict.fell_back) == (Outcome.VALID, False), verdict


@pytest.mark.parametrize(
    ("mode", "operator"),
    [
        ("cond(taken=False)", "cond"),
        ("while_loop(0, 3, 2)", "while_loop"),
        ("data_dependent(axis=0)", "nonzero"),
    ],
)
def test_control_flow_reaches_the_compiler_and_means_what_it_does_eagerly(judge, mode, operator):
    model = graph(f"input x: float32[3, 2]\ny = torch.softmax(x, 0)\nunder {mode}")
    case, seen = judge.load(model), []
    inputs = case.inputs()

    def backend(module, _):
        seen.append(module.code)
        return module

    compiled = torch.compile(case.model(), backend=backend, fullgraph=True)(*inputs)
    assert operator in seen[0] and not judge.variants("torch.script", model)
    halved = inputs[0] / 2 if operator == "while_loop" else inputs[0]
    expected = (halved.softmax(0), *[torch.tensor(4)] * (operator == "while_loop"))
    torch.testing.assert_close((compiled, case.model()(*inputs)), (expected, expected))


@pytest.mark.parametrize(
    ("name", "pipeline", "place"),
    [
        ("inference", through("torch", "eager", "scalar"), Place(0, Role.OUTPUT, 1)),
        ("inference", through("torch", "eager", "contiguous"), Place(0, Role.INPUT, 0)),
        ("inference", through("torch", "eager", "precision"), Place(0, Role.OUTPUT, 0)),
        ("training", through("torch", "eager", "out-of-place"), Place(1, Role.GRADIENT, 0)),
        ("reshaped", through("torch", "decompositions", "dynamic"), Place(1, Role.GRADIENT, 0)),
        ("inference", through("torch", "torchscript", "optimized"), Place(1, Role.OUTPUT, 0)),
        ("training", through("torch", "torchscript", "trace"), Place(0, Role.STATE, 3)),
        ("training", through("torch", "torchscript", "script"), Place(0, Role.GRADIENT, 2)),
        ("inference", through("torch", "export", "dynamic"), Place(0, Role.OUTPUT, 0)),
        ("inference", through("torch", "export", "decomposed"), Place(0, Role.OUTPUT, 0)),
    ],
)
def test_a_reproducer_succeeds_where_there_is_no_fault(
    judge, tmp_path, capsys, name, pipeline, place
):
    script = tmp_path / "repro.py"
    claim = Claim('A "title"\nover two lines', pipeline, "wrong-value", place, baseline=True)
    script.write_text(LIBRARY.reproducer(GRAPHS[name], claim))
    runpy.run_path(str(script), run_name="__main__")
    assert "dtype=torch.float64" in capsys.readouterr().out


def test_a_model_that_compiles_nothing_is_counted_as_a_fall_back(judge):
    sparse = graph("input x: float32[2, 2] layout(sparse_coo)\ny = torch.neg(x)")
    [verdict] = judge.judge("torch.aot_eager", [sparse], pipeline=through("torch", "aot_eager"))
    assert verdict == Verdict(Outcome.VALID, variant="default", fell_back=True)


def test_a_batch_leaves_no_kernels_in_the_cache(judge, monkeypatch):
    made, make = [], tempfile.mkdtemp
    monkeypatch.setattr(tempfile, "mkdtemp", lambda *a, **k: made.append(make(*a, **k)) or made[-1])
    graphs = [graph(f"input x: float32[9]\ny = torch.{name}(x)") for name in ("sin", "exp", "neg")]
    assert [each.outcome for each in judge.judge("torch.inductor", graphs)] == [Outcome.VALID] * 3
    assert made and not any(map(os.path.exists, made))


@pytest.mark.slow
def test_a_kernel_that_does_not_build_costs_only_its_own_model(judge):
    from torch._inductor.async_compile import AsyncCompile
    from torch._inductor.exc import CppCompileError

    from neuri.libraries.torch.inductor.kernels import KernelBatch, Unbuilt

    judge.warm_up("torch.aot_eager")
    batch, kernels = KernelBatch(), []
    bodies = ["out[0] = n;", "out[0] = undeclared;", 'TORCH_CHECK(n < 0, "too large");']
    with batch.collecting():
        for body in bodies:
            source = '#include <torch/csrc/inductor/cpp_prefix.h>\nextern "C" void kernel('
            source += f"float* out, const int64_t n) {{ {body} }}"
            kernels.append(AsyncCompile().cpp_pybinding(["float*", "const int64_t"], source))
    out = torch.zeros(1)
    with pytest.raises(Unbuilt):
        kernels[0](out, 7)
    batch.build()
    kernels[0](out, 7)
    assert out.item() == 7
    with pytest.raises(CppCompileError, match="undeclared"):
        kernels[1](out, 7)
    with pytest.raises(RuntimeError, match="too large"):
        kernels[2](out, 7)


@pytest.mark.parametrize(
    ("call", "plainer"),
    [
        ("torch.erf(x)", ["torch.mul"]),
        ("torch.add(x, x, out=x)", ["torch.add"]),
        ("torch.Tensor.erf_(x)", ["torch.mul", "torch.Tensor.mul_", "torch.Tensor.erf"]),
        ("torch.Tensor.__ior__(x, x)", ["torch.Tensor.bitwise_or", "torch.Tensor.bitwise_or_"]),
    ],
)
def test_stand_ins(call, plainer):
    [node] = graph(f"input x: int32[2]\ny = {call}").program().nodes
    assert [each.api for each in LIBRARY.stand_ins(node)] == plainer


def test_tracing_is_not_tried_on_a_model_that_writes_to_its_constant(judge):
    model = graph("const c: float32[2]\ny = torch.Tensor.exp_(c)")
    assert judge.variants("torch.script", model) == ["script"]


@pytest.mark.parametrize(
    "spellings",
    [
        "torch.add torch.Tensor.add_ torch.Tensor.__radd__ torch.Tensor.__iadd__",
        "torch.nn.AvgPool2d torch.nn.functional.avg_pool3d torch.ops.aten.avg_pool2d",
        "torch.linalg.inv torch.inverse torch.Tensor.inverse",
        "torch.special.erfinv torch.Tensor.erfinv_",
    ],
)
def test_the_spellings_of_an_operator_have_one_name(spellings):
    assert len(set(map(LIBRARY.operator, spellings.split()))) == 1
    assert LIBRARY.operator(spellings.split()[0]) != LIBRARY.operator("torch.isin")


@pytest.mark.parametrize(
    ("target", "pipeline", "text"),
    [
        (
            "torch.script",
            through("torch", "torchscript", "optimized"),
            "input x: float32[]\ninput y: float32[1]\na = torch.Tensor.resize_as_(x, y)",
        ),
        (
            "torch.aot_eager",
            None,
            "input x: float32[2]\na = torch.unsafe_chunk(x, 1)\nb = torch.Tensor.mul_(a, 0)",
        ),
        (
            "torch.export",
            None,
            "input x: float32[3]\ninput w: float32[3]\na = torch.nn.BCEWithLogitsLoss(w)(x, x)",
        ),
    ],
)
def test_what_a_target_is_not_meant_for_is_unsupported(judge, target, pipeline, text):
    assert judge.judge(target, [graph(text)], pipeline=pipeline)[0].outcome is Outcome.UNSUPPORTED


def test_a_model_that_writes_to_a_tensor_made_from_data_is_not_traced(judge):
    text = "input x: float32[]\na = torch.Tensor.new_tensor(x, [1])\nb = torch.Tensor.mul_(a, 2)"
    case = judge.load(graph(text))
    assert LIBRARY.targets["torch.script"].suitable(case) == ["script"]


def test_a_model_that_changes_between_calls_is_not_scripted(judge):
    """A change would not reach the scripted copy, and autocast has other rules there."""
    text = "neuri-graph 2 torch\ninput x: float32[4]\na = torch.nn.Dropout(p=0.5)(x)\nreturn a\n"
    plans = {"seed=1": True, "training=False": False, "autocast=bfloat16": False}
    for plan, is_scripted in plans.items():
        case = judge.load(Graph.parse(f"{text}run forward()\nrun forward({plan})\n"))
        assert ("script" in LIBRARY.targets["torch.script"].suitable(case)) == is_scripted


def test_a_view_of_a_written_input_is_promised_unless_the_target_is_functional(judge):
    model = graph(
        "input x: float32[4]\na = torch.Tensor.add_(x, 1)\nb = torch.narrow(x, 0, 1, 2)\nreturn b"
    )
    view = Place(0, Role.OUTPUT, 0), Place(0, Role.INPUT, 0)
    assert view in judge.executor.eager(judge.load(model)).views
    pipeline = through("torch", "export", "decomposed")
    [verdict] = judge.judge("torch.export", [model], pipeline=pipeline)
    assert verdict.tested and not verdict.fault
