# [export] conv_transpose2d under cond: RuntimeError: It seems one of cond's output stride is not a
# simple accumulative multiplication of ...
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


def isolated(function):
    """A branch or a loop's body may neither write to its operands nor return a view."""

    def call(*inputs):
        outputs = function(*(x.clone() for x in inputs))
        return tuple(y.clone(memory_format=torch.contiguous_format) for y in outputs)

    return call


def cond(function, taken):
    """The model is the branch that runs, and the other one gives zeros."""
    model = isolated(function)

    def zeros(*inputs):
        return tuple(torch.zeros_like(y) for y in model(*inputs))

    def call(*inputs):
        count = (inputs[0] != 0).sum()
        if not torch.compiler.is_compiling():
            return model(*inputs)
        if taken:
            return torch.cond(count >= 0, model, zeros, inputs)
        return torch.cond(count < 0, zeros, model, inputs)

    return call


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2):
        def body(x0, x1, x2):
            t3 = F.conv_transpose2d(x2, x1, x0, stride=3, padding=1)
            return (t3,)

        return cond(body, taken=True)(x0, x1, x2)


def example_inputs():
    x0 = normal((1,), torch.float32, seed=5)
    x1 = normal((1, 1, 4, 1), torch.float32, seed=0)
    x2 = normal((1, 1, 2), torch.float32, seed=4)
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
        program = torch.export.export(Model(), example_inputs())
        converted = program.module()
    run(converted)
