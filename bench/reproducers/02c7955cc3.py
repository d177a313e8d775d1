# [decompositions] conj_physical under cond: TypeError: conj_physical() got an unexpected keyword
# argument 'out'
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
    def forward(self, x0, x1):
        def body(x0, x1):
            t2 = torch.conj_physical(x0, out=x1)
            return (t2,)

        return cond(body, taken=True)(x0, x1)


def example_inputs():
    x0 = normal((), torch.float32, seed=6)
    x1 = normal((), torch.float32, seed=7)
    return x0, x1


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="aot_eager_decomp_partition", fullgraph=True)
    run(compiled)
