# [decompositions] add: y + x gives a wrong dtype (complex128 in place of complex64); needs a 0-d
# tensor and complex128 with complex64
import torch


def f(x, y):
    return torch.add(y, x)


x = torch.tensor(complex(-0.56, -0.31), dtype=torch.complex128)
y = torch.tensor(
    [
        [complex(0.56, 0.99), complex(-0.11, -0.017), complex(0.2, -0.78)],
        [complex(-0.73, -0.76), complex(-0.99, 0.029), complex(0.55, 0.32)],
    ]
)
expected = f(x, y)
actual = torch.compile(f, backend="aot_eager_decomp_partition")(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
