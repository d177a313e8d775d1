# [onnx-exporter] stack: Fail: All inputs to Concat must have same rank. Input 1 has rank 2 != 3;
# needs complex64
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
    def forward(self, x, y):
        return torch.stack([x, y])


x = torch.tensor([complex(0.56, 0.99), complex(-0.11, -0.017)])
y = torch.tensor([1.0, 2.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
exported = program.model_proto.SerializeToString()
inputs = [onnx_array(x) for x in (x, y)]
outputs = run_onnx(exported, inputs, optimize=False)
