# [inductor] lu_factor_ex + split_with_sizes_copy: wrong aliasing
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


def uniform(shape, dtype, low, high, seed):
    generator = torch.Generator().manual_seed(seed)
    parts = (*shape, 2) if dtype.is_complex else shape
    share = torch.rand(parts, dtype=torch.float64, generator=generator)
    values = (1 - share) * low + share * high
    return (torch.view_as_complex(values) if dtype.is_complex else values).to(dtype, copy=True)


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2, x3):
        t4, t5, t6 = torch.linalg.lu_factor_ex(x0, pivot=True, out=(x1, x2, x3))
        t7, t8, t9 = torch.split_with_sizes_copy(t6, [1, 1, 1])[:3]
        return t4, t7, t8, t9, t5


def example_inputs():
    x0 = uniform((3, 3, 1), torch.float32, 1.1, 4.0, seed=11)
    x1 = uniform((3, 3, 1), torch.float32, 1.1, 4.0, seed=0)
    x2 = normal((3, 1), torch.int32, seed=3)
    x3 = normal((3,), torch.int32, seed=9)
    return x0, x1, x2, x3


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs[2].untyped_storage().data_ptr() == outputs[1].untyped_storage().data_ptr()


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    compiled = torch.compile(Model())
    actual = run(compiled)
    assert actual == expected, (
        f"output 2 shares storage: {expected} in eager mode, {actual} with inductor"
    )
