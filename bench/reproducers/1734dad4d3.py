# [eager] select: crash (SIGABRT)
import torch


def nested(values, layout):
    """The slices along the first axis, of which the first is one shorter."""
    parts = [part[1:] if n == 0 and len(part) > 1 else part for n, part in enumerate(values)]
    return torch.nested.nested_tensor(parts, layout=layout)


x = nested(torch.tensor([-0.31]).reshape(1, 1, 1, 1, 1), torch.strided)
torch.select(x, -1, 0)
