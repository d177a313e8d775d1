# [inductor] add + type_as + float + softmax: IndexError: Dimension out of range (expected to be in
# range of [-1, 0], but got -2)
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
    def forward(self, x0, x1, x2, x3):
        t4 = x0.permute([0, 2, 1, 3])
        t5 = x1.permute([0, 2, 1, 3])
        t6 = x2.permute([0, 2, 1, 3])
        t7 = t5.permute([0, 1, 3, 2])
        t8 = torch.matmul(t4, t7)
        t9 = torch.add(t8, x3)
        t10 = t9.type_as(t4)
        t11 = t10.float()
        t12 = t11.softmax(dim=-1)
        t13 = t12.type_as(t4)
        t14 = t13.matmul(t6)
        return t14


def example_inputs():
    x0 = normal((4, 4, 4, 4), torch.float16, seed=1)
    x1 = normal((4, 4, 4, 4), torch.float16, seed=2)
    x2 = normal((4, 4, 4, 4), torch.float16, seed=3)
    x3 = normal((1,), torch.float32, seed=4)
    return x0, x1, x2, x3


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
