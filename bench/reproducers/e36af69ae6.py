# [inductor] full + cumsum: wrong dtype
import torch


class Model(torch.nn.Module):
    def forward(self):
        t0 = torch.full([0], False)
        t1 = torch.cumsum(t0, 0, dtype=torch.int32)
        return t1


def example_inputs():
    return ()


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    compiled = torch.compile(Model())
    actual = run(compiled)
    print("eager:", expected)
    print("inductor:", actual)
    torch.testing.assert_close(actual, expected, equal_nan=True)
