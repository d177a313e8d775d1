# [eager] LazyConvTranspose2d under vjp: crash (SIGSEGV)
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


def is_inexact(tensor):
    return bool(tensor.is_floating_point() or tensor.is_complex())


def cotangent(result):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    if result.is_nested:
        return torch.ones_like(result.detach().contiguous())
    values = (torch.arange(result.numel()) * 3 % 7 + 1).reshape(result.shape) / 4
    return (values * (1 - 0.5j) if result.is_complex() else values).to(result.dtype)


def of_inexact(function, inputs, first=False):
    """The function of just those inputs that can have a derivative, and those inputs."""
    places = [n for n, x in enumerate(inputs) if is_inexact(x)][: 1 if first else None]

    def narrowed(*chosen):
        given = dict(zip(places, chosen, strict=True))
        outputs = function(*(given.get(n, x) for n, x in enumerate(inputs)))
        return tuple(y for y in outputs if is_inexact(y))

    return narrowed, tuple(inputs[n] for n in places)


def vjp(function):
    def call(*inputs):
        narrowed, primals = of_inexact(function, inputs)
        outputs, pull = torch.func.vjp(narrowed, *primals)
        return (*outputs, *pull(tuple(cotangent(y) for y in outputs)))

    return call


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lazyconvtranspose2d_0 = torch.nn.LazyConvTranspose2d(1, 1)

    def forward(self, x0):
        def body(x0):
            t1 = self.lazyconvtranspose2d_0(x0)
            return (t1,)

        return vjp(body)(x0)


def example_inputs():
    x0 = normal((1, 1, 1), torch.float32, seed=0)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    actual = run(Model())
