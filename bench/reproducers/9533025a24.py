# [inductor] Softshrink: wrong values
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.softshrink_0 = torch.nn.Softshrink(0)

    def forward(self, x0):
        t1 = self.softshrink_0(x0)
        return t1


def example_inputs():
    x0 = torch.full((), float("nan"), dtype=torch.float32)
    return (x0,)


def double(x):
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x


def run(model, convert=lambda x: x):
    inputs = [convert(x) for x in example_inputs()]
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    exact = run(Model().double(), double)
    compiled = torch.compile(Model())
    actual = run(compiled)
    print("eager:", expected)
    print("inductor:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
