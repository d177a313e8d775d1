# [openvino] gather: RuntimeError: Shapes [2,4,5,6] and [1,1,1,1] are not consistent, `data` and
# `indices` must have equal or intersecting ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


def onnx_array(tensor):
    """ONNX has no complex numbers, and takes their two parts along a last axis."""
    tensor = tensor.detach().resolve_conj()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).numpy(force=True).copy()


def import_openvino():
    import sys

    # If OpenVINO can import this package, it sends usage data and writes an id to ~/intel.
    sys.modules["openvino_telemetry"] = None
    import openvino

    return openvino


def run_openvino(model, inputs):
    core = import_openvino().Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # Some CPUs would get bfloat16 or float16.
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    request.infer(dict(enumerate(inputs)))
    return [tensor.data.copy() for tensor in request.output_tensors]


class Model(torch.nn.Module):
    def forward(self, x, y):
        return y.gather(1, x)


torch.manual_seed(0)
x = torch.tensor([0]).reshape(1, 1, 1, 1)
y = torch.randn(2, 4, 5, 6)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True)
print(program.model.graph)
exported = program.model_proto.SerializeToString()
inputs = [onnx_array(x) for x in (x, y)]
outputs = run_openvino(exported, inputs)
