# [onnxruntime] nonzero: wrong shape
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
import torch


def normal(shape, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        count = torch.Size(shape).numel()
        # Whole blocks of 16 make each value independent of the count.
        values = torch.randn(-count % 16 + count, dtype=wide, generator=generator)
        return values[:count].reshape(shape).to(dtype, copy=True)
    low, high = (0, 2) if dtype == torch.bool else (-8 if dtype.is_signed else 0, 9)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


def onnx_array(tensor):
    """ONNX has no complex numbers, and takes their two parts along a last axis."""
    tensor = tensor.detach().resolve_conj()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).numpy(force=True).copy()


class Model(torch.nn.Module):
    def forward(self, x0):
        t1 = torch.nonzero(x0)
        return t1


def example_inputs():
    x0 = normal((), torch.float32, seed=4)
    return (x0,)


def run_onnx(model, inputs, optimize):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = Model().eval()
    with torch.no_grad():
        program = torch.onnx.export(model, example_inputs(), dynamo=True)
    print(program.model.graph)
    exported = program.model_proto.SerializeToString()
    inputs = [onnx_array(x) for x in example_inputs()]
    outputs = run_onnx(exported, inputs, optimize=False)
    torch.manual_seed(0)
    expected = onnx_array(Model().eval()(*example_inputs()))
    print("eager:", expected)
    print("ONNX:", outputs[0])
    torch.testing.assert_close(outputs[0], expected, equal_nan=True)
