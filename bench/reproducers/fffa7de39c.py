# [torchscript, script] TransformerEncoderLayer: RuntimeError: cannot reshape tensor of 0 elements
# into shape [-1, 0] because the ...
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.transformerencoderlayer_0 = torch.nn.TransformerEncoderLayer(
            d_model=1,
            nhead=1,
            dim_feedforward=0,
            dropout=0.0,
            batch_first=True,
            norm_first=True,
            bias=True,
        )

    def forward(self, x, y):
        return self.transformerencoderlayer_0(x, src_mask=y, src_key_padding_mask=None)


x = torch.tensor([[-1.6]])
y = torch.tensor([[1.1]]).requires_grad_()
model = torch.jit.script(Model())
model(x, y).sum().backward()
x = torch.tensor([[-1.6]])
y = torch.tensor([[1.1]]).requires_grad_()
model.zero_grad()
model(x, y).sum().backward()
