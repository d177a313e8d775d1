# [eager] embedding_bag: crash (SIGSEGV)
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


def integers(shape, dtype, low, high, seed):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2, x3):
        t4 = F.embedding_bag(
            x1,
            x2,
            offsets=x0,
            max_norm=None,
            norm_type=0,
            scale_grad_by_freq=False,
            mode="sum",
            sparse=False,
            per_sample_weights=x3,
            include_last_offset=False,
            padding_idx=None,
        )
        return t4


def example_inputs():
    x0 = torch.zeros((0,), dtype=torch.int32)
    x1 = integers((1,), torch.int64, 0, 1, seed=2)
    x2 = normal((1, 1), torch.float64, seed=0)
    x3 = normal((1,), torch.float64, seed=15)
    return x0, x1, x2, x3


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(Model())
