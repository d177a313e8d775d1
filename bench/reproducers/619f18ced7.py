# [onnx-exporter] any: wrong dtype
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


def onnx_array(tensor):
    """ONNX has no complex numbers, and takes their two parts along a last axis."""
    tensor = tensor.detach().resolve_conj()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).numpy(force=True).copy()


def run_onnx(model, inputs, optimize):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.any(x)


x = torch.tensor(4, dtype=torch.uint8)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
exported = program.model_proto.SerializeToString()
inputs = [onnx_array(x) for x in (x,)]
outputs = run_onnx(exported, inputs, optimize=False)
torch.manual_seed(0)
expected = onnx_array(Model().eval()(x))
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
