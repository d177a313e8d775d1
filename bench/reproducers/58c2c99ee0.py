# [dynamo] split() + f-string with a changed value and an int input: ValueError: Unknown format code
# 'f' for object of type 'str'
import torch


class Model(torch.nn.Module):
    def forward(self, t0, i0):
        f"k{i0:.1f}".split(",")
        t0 = t0 * 3


x0 = torch.tensor([[-3.0, 5.0], [-4.0, 3.0], [-1.0, 3.0]])
x1 = 0
model = torch.compile(Model(), backend="eager")
model(x0, x1)
x1 = 1
model(x0, x1)
