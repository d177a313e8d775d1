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


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def cotangent(result):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    if result.is_nested:
        return torch.ones_like(result.detach().contiguous())
    values = (torch.arange(result.numel()) * 3 % 7 + 1).reshape(result.shape) / 4
    return (values * (1 - 0.5j) if result.is_complex() else values).to(result.dtype)


def backward(results):
    outputs = [result.to_dense() for result in tensors(results) if result.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [cotangent(output) for output in outputs])


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2):
        t3 = F.embedding_bag(
            x1,
            x2,
            offsets=x0,
            max_norm=None,
            norm_type=0,
            scale_grad_by_freq=False,
            mode="sum",
            sparse=False,
            per_sample_weights=None,
            include_last_offset=True,
            padding_idx=None,
        )
        return t3


def example_inputs():
    x0 = integers((1,), torch.int32, 0, 1, seed=11)
    x1 = torch.full((1,), 0, dtype=torch.int64)
    x2 = normal((1, 1), torch.float32, seed=5).requires_grad_()
    return x0, x1, x2


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    backward(outputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    actual = run(Model())
