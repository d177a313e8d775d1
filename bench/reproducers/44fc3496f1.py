# [aot_eager] MultiMarginLoss: MultiMarginLoss(reduction='none')(y, x) gives a wrong shape ([1] in
# place of [])
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.multimarginloss_0 = torch.nn.MultiMarginLoss(reduction="none")

    def forward(self, x, y):
        return self.multimarginloss_0(y, x)


x = torch.tensor(2)
y = torch.tensor([1.0, 2.0, 3.0])
with torch.no_grad():
    expected = Model()(x, y)
    actual = torch.compile(Model(), backend="aot_eager")(x, y)
assert actual.shape == expected.shape, (actual.shape, expected.shape)
