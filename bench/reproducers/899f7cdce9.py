# [inductor] add + split_with_sizes_copy: wrong aliasing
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
    def forward(self, x0):
        t1 = x0.add(1.0)
        _, t3, t4 = torch.split_with_sizes_copy(t1, [1, 3, 1])[:3]
        return t3, t4


def example_inputs():
    x0 = normal((5,), torch.float32, seed=4)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs[1].untyped_storage().data_ptr() == outputs[0].untyped_storage().data_ptr()


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    compiled = torch.compile(Model())
    actual = run(compiled)
    assert actual == expected, (
        f"output 1 shares storage: {expected} in eager mode, {actual} with inductor"
    )
