# [aot_eager] extent + item(): AssertionError: sources must not be empty for symbol s32
import torch


def f(x0, x1, x2):
    n0 = x0.numel()
    r0 = x1[12:]
    r1 = x1[n0 : x2.item()]
    r1 = r1 * 2
    return r0


x0 = torch.tensor([6.0, -5.0, -9.0])
x1 = torch.tensor([[-2.0, 3.0, 1.0], [-1.0, 9.0, -8.0], [-6.0, 9.0, -7.0]])
x2 = torch.tensor(-7)
compiled = torch.compile(f, backend="aot_eager")
compiled(x0, x1, x2)
x0 = torch.tensor([6.0, -5.0, -9.0, -9.0])
x1 = torch.randint(-9, 10, (15, 15), generator=torch.Generator().manual_seed(1)).to(torch.float32)
compiled(x0, x1, x2)
