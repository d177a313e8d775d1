# [eager] topk under vmap: internal-assertion at BatchRulesReduceOps.cpp:235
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


def vmap(function, axis, inputs, randomness):
    """Over two copies of some of the inputs."""

    def call(*given):
        axes = tuple(axis if n in range(len(given))[inputs] else None for n in range(len(given)))
        batch = [x if axes[n] is None else torch.stack([x, x], axis) for n, x in enumerate(given)]
        return torch.vmap(function, axes, randomness=randomness)(*batch)

    return call


class Model(torch.nn.Module):
    def forward(self, x0):
        def body(x0):
            t1, _ = torch.topk(x0, 0)
            return (t1,)

        return vmap(body, axis=0, inputs=slice(None, None, None), randomness="different")(x0)


def example_inputs():
    x0 = normal((), torch.float32, seed=14)
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(Model())
