# [dynamo] vector_norm: RuntimeError: linalg.vector_norm cannot compute the -inf norm on the
# dimension -1 because this dimension is empty ...
import torch


class Model(torch.nn.Module):
    def forward(self, x0):
        t1 = torch.linalg.vector_norm(x0, ord=float("-inf"), dim=-1)
        return t1


def example_inputs():
    x0 = torch.zeros((0, 1), dtype=torch.float32)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="eager")
    run(compiled)
