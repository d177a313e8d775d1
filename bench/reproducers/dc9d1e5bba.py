# [eager] lstm: crash (SIGSEGV)
import torch

x0 = torch.tensor([0.55, 0.26], dtype=torch.float64).reshape(2, 1, 1)
x1 = torch.tensor([-0.31], dtype=torch.float64).reshape(1, 1, 1)
x2 = torch.tensor(-0.79, dtype=torch.float64)
x3 = torch.tensor(0.79, dtype=torch.float64)
x4 = torch.tensor(-0.22, dtype=torch.float64)
x5 = torch.tensor(0.55, dtype=torch.float64)
x6 = torch.tensor(1.1, dtype=torch.float64)
x7 = torch.tensor(0.79, dtype=torch.float64)
x8 = torch.tensor(-1.6, dtype=torch.float64)
x9 = torch.tensor(-2.3, dtype=torch.float64)
x10 = torch.tensor(0.82, dtype=torch.float64)
_, _, a = torch.lstm(
    x9, [x0, x1], [x10, x2, x3, x4, x5, x6, x7, x8], True, 0, 1.0, True, False, False
)
