# [dynamo] mul under while_loop: AssertionError: outs_to_grad length (2) != tangents length (0)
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


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def is_inexact(tensor):
    return bool(tensor.is_floating_point() or tensor.is_complex())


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


def isolated(function):
    """A branch or a loop's body may neither write to its operands nor return a view."""

    def call(*inputs):
        outputs = function(*(x.clone() for x in inputs))
        return tuple(y.clone(memory_format=torch.contiguous_format) for y in outputs)

    return call


def while_loop(function, start, stop, step):
    """Each trip runs the model and halves its inputs. Gives the last results, and the counter."""
    model = isolated(function)

    def call(*inputs):
        count = len(inputs)

        def goes_on(i, *state):
            return i < stop if step > 0 else i > stop

        def trip(i, *state):
            halved = (x * 0.5 if is_inexact(x) else x.clone() for x in state[:count])
            return (i + step, *halved, *model(*state[:count]))

        dense = (x.clone(memory_format=torch.contiguous_format) for x in inputs)
        state = (torch.full((), start), *dense, *model(*inputs))
        if torch.compiler.is_compiling():
            state = torch.while_loop(goes_on, trip, state)
        else:
            while goes_on(*state):
                state = trip(*state)
        return (*state[1 + count :], state[0])

    return call


class Model(torch.nn.Module):
    def forward(self, x0):
        def body(x0):
            t1 = torch.mul(x0, 0)
            return (t1,)

        return while_loop(body, 0, 1, 5)(x0)


def example_inputs():
    x0 = normal((), torch.complex128, seed=11).requires_grad_()
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    backward(outputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="eager", fullgraph=True)
    run(compiled)
