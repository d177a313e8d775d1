# [dynamo] vector_norm: RuntimeError: linalg.vector_norm cannot compute the -inf norm on the
# dimension -1 because this dimension is empty ...
import torch


def f(x):
    return torch.linalg.vector_norm(x, ord=float("-inf"), dim=-1)


x = torch.zeros(0, 1)
f(x)  # This works.
torch.compile(f, backend="eager")(x)
