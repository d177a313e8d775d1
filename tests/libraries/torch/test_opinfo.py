"""PyTorch's own samples, through the importer, the allow-list, the backend and the emitter."""

import itertools

import pytest
import torch

from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.libraries.torch.adapter import allowed, emit, helpers
from neuri.libraries.torch.importer import Inexpressible, record
from tests.libraries.torch.agreement import fingerprint

pytestmark = [
    pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="names of torch 2.13"),
    pytest.mark.filterwarnings("ignore"),
]

SAMPLES_EACH = 2
MAX_ELEMENTS = 10_000


def small_samples(info):
    supported = info.supported_dtypes("cpu")
    dtypes = [each for each in (torch.float32, torch.int64, torch.complex64) if each in supported]
    if not dtypes or info.name.startswith("jiterator"):
        return
    torch.manual_seed(0)
    # `sample_inputs` would inspect the stack for each, which takes longer than all the rest.
    samples = info.sample_inputs_func(info, "cpu", dtypes[0], False)
    for sample in itertools.islice(samples, SAMPLES_EACH):
        given = helpers.tensors([sample.input, sample.args])
        if sum(tensor.numel() for tensor in given) <= MAX_ELEMENTS:
            yield sample.input, sample.args, sample.kwargs


def run_module(program):
    namespace = {}
    exec(emit.module_source(program), namespace)
    model, inputs = namespace["Model"](), namespace["example_inputs"]()
    torch.manual_seed(0)
    return helpers.tensors(model(*inputs))


@pytest.mark.slow
def test_each_operator_is_allowed_and_agrees_with_its_script(backend):
    from torch.testing._internal.common_methods_invocations import op_db

    agreed = set()
    for info in op_db:
        for sample in small_samples(info):
            try:
                recording = record(
                    lambda x, args, kwargs, op=info.op: op(x, *args, **kwargs), sample
                )
            except Inexpressible as error:
                assert str(error).startswith(("an argument of type", "a model that returns no"))
                continue
            program = Graph(recording.program).program()
            result, direct = backend.execute(program)
            assert result == VALID, info.name
            scripted = run_module(program)
            if "empty" not in info.name and "resize" not in info.name:
                assert [*map(fingerprint, scripted)] == [*map(fingerprint, direct.results)], (
                    info.name
                )
                agreed.add(info.name)
    assert len(agreed) > 600


def test_each_layer_is_allowed():
    from torch.testing._internal.common_modules import module_db

    refused = {info.name for info in module_db if f"torch.{info.name}" not in allowed.apis()}
    assert refused == {"nn.TransformerEncoder"}  # Its constructor takes another layer.
