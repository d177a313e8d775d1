# [inductor, dynamic] adaptive_avg_pool2d: TypeError: cannot determine truth value of Relational:
# (((2*s4 + 1)//s4)) > 25
import torch
import torch.nn.functional as F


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
    def forward(self, x0):
        t1 = F.adaptive_avg_pool2d(x0, [None, None])
        return t1


def example_inputs():
    x0 = normal((3, 3, 1), torch.float32, seed=0)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), dynamic=True)
    run(compiled)
