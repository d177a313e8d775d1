# [eager] swapaxes: internal-assertion: RuntimeError: View operation returned a tensor that is the
# same as the input base tensor.
import torch


def nested(values, layout):
    """The slices along the first axis, of which the first is one shorter."""
    parts = [part[1:] if n == 0 and len(part) > 1 else part for n, part in enumerate(values)]
    return torch.nested.nested_tensor(parts, layout=layout)


x = nested(torch.tensor([[-0.79]]), torch.strided)
x.swapaxes(1, 1)
