# [aot_eager] add_ + transpose_: RuntimeError: expand: attempting to expand a dimension of length 2
# -> 3!
import torch


class Model(torch.nn.Module):
    def forward(self, x0):
        t1 = x0.add_(1)
        t2 = t1.transpose_(0, 1)
        return t2


def example_inputs():
    x0 = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], dtype=torch.float32)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="aot_eager")
    torch._inductor.config.fallback_random = True
    actual = run(compiled)
