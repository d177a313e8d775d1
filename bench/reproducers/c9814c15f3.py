# [export, decomposed] cholesky_inverse + tensor_split: PendingUnbackedSymbolNotFound: Pending
# unbacked symbols {u21, u20} not in returned ...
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


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2):
        torch.cholesky_inverse(x2, out=x1)
        _, _, _, t7 = x1.tensor_split(x0)[:4]
        return t7


def example_inputs():
    x0 = normal((3,), torch.int64, seed=1)
    x1 = normal((1, 1), torch.float32, seed=13)
    x2 = normal((1, 1), torch.float32, seed=6)
    return x0, x1, x2


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        program = torch.export.export(Model(), example_inputs()).run_decompositions()
        converted = program.module()
    run(converted)
