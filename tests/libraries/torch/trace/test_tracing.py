import pytest
import torch

from neuri.errors import UserError
from neuri.infer.forms import call_text
from neuri.infer.worker import run_script
from neuri.libraries.common.tracing import Spelling
from neuri.libraries.torch.adapter import allowed
from neuri.libraries.torch.trace import TorchCatalogue
from neuri.libraries.torch.trace.capture import Recorder
from neuri.libraries.torch.trace.suites import doc_examples

CATALOGUE = TorchCatalogue()


def texts(traces):
    return [call_text(trace.node, lambda ref: f"t{ref.index}") for trace in traces]


def test_the_recorder_keeps_outermost_public_calls_even_when_they_fail():
    x, traces = torch.ones(2, 3), []
    with Recorder(traces.append):
        torch.nn.functional.softmin(x, dim=1)
        x.T[:, 0].to(torch.int8, non_blocking=False)
        x.numpy()
        with pytest.raises(RuntimeError):
            torch.mm(x, x)
    assert texts(traces)[0].startswith("torch.nn.functional.softmin(t0, dim=1")
    assert texts(traces)[1:] == [
        "torch.Tensor.T(t0)",
        "torch.Tensor.__getitem__(t0, (slice(None, None, None), 0))",
        "torch.Tensor.to(t0, int8, non_blocking=False)",
        "torch.mm(t0, t1)",
    ]


def test_a_trace_has_the_values_from_before_the_call():
    x, traces = torch.ones(2), []
    with Recorder(traces.append):
        x.zero_()
    assert traces[0].values[0].tolist() == [1, 1]


def test_doc_examples_give_calls_of_functions_and_layers():
    text = ">>> a = torch.ones(2, 3)\n>>> undefined()\n>>> torch.cumsum(a, dim=0)\n"
    assert texts(doc_examples(text, "torch.cumsum")) == ["torch.cumsum(t0, dim=0)"]
    text = ">>> m = nn.Linear(3, 4, bias=False)\n>>> m(torch.ones(2, 3))\n"
    assert (
        texts(doc_examples(text, "torch.nn.Linear"))[0] == "torch.nn.Linear(3, 4, bias=False)(t0)"
    )


def test_a_failing_script_is_the_users_to_mend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bad.py").write_text("import torch\ntorch.ones(2)\nundefined\n")
    traces = []
    with pytest.raises(UserError, match=r"bad\.py failed: NameError"), Recorder(traces.append):
        run_script(tmp_path / "bad.py")
    assert texts(traces) == ["torch.ones(2)"]


def test_spellings_lead_back_to_one_operator():
    spellings = CATALOGUE.spellings("torch.sub")
    assert {
        Spelling("torch.Tensor.sub", "same"),
        Spelling("torch.Tensor.subtract_", "in_place"),
        Spelling("torch.Tensor.__isub__", "in_place"),
        Spelling("torch.sub", "out"),
    } <= set(spellings)
    assert {CATALOGUE.operator(each.api) for each in spellings} == {"torch.sub"}
    assert all(
        CATALOGUE.operator(CATALOGUE.operator(a)) == CATALOGUE.operator(a) for a in allowed.apis()
    )


def test_every_family_is_of_an_allowed_operator_and_has_templates():
    for api, templates in CATALOGUE.families().items():
        assert api in allowed.apis() and CATALOGUE.operator(api) == api
        assert {rule.api for rule in templates()} == {api}
