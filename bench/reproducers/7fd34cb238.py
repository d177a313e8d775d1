# [inductor] full + cumsum: IndexError: tuple index out of range
import torch


class Model(torch.nn.Module):
    def forward(self):
        t0 = torch.full([], 0)
        t1 = torch.cumsum(t0, 0)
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
    compiled = torch.compile(Model())
    run(compiled)
