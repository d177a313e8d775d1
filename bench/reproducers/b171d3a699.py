# [eager, decomposition] TransformerEncoderLayer: wrong gradient; needs float64 and dropout=0.0
import torch


class Decompositions(torch.utils._python_dispatch.TorchDispatchMode):
    """Calls each operator's decomposition in its place."""

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        return torch._decomp.decomposition_table.get(operator, operator)(*args, **kwargs or {})


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.transformerencoderlayer_0 = torch.nn.TransformerEncoderLayer(
            d_model=4, nhead=2, dropout=0.0, batch_first=False, norm_first=True, bias=True
        ).to(torch.float64)

    def forward(self, x, y):
        return self.transformerencoderlayer_0(x, src_key_padding_mask=y)


torch.manual_seed(0)
x = torch.randn(8, 4, dtype=torch.float64)
y = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])
expected = Model()(x, y)
with Decompositions():
    actual = Model()(x, y)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
