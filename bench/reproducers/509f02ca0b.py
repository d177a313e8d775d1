# [dynamo] autograd.Function + func.grad + vmap + class attribute: RuntimeError: You tried to vmap
# over ApplyTemplate, but it does not ...
import torch


class Custom0(torch.autograd.Function):
    generate_vmap_rule = True

    def forward(x0):
        return x0

    def setup_context(ctx, args0, y0):
        pass

    def backward(ctx, grad0):
        pass


def f(t0):
    torch.vmap(lambda x1, x2: torch.func.grad(lambda x3: Custom0.apply(x3 + 1))(x1))(t0, t0)


x0 = torch.tensor([0.0, 4.0, -1.0])
with torch.no_grad():
    f(x0)  # This works.
    torch.compile(f, backend="eager")(x0)
