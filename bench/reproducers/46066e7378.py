# [aoti] div: AssertionError: got <class 'int'>; needs complex128
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.div(2)


x = torch.tensor(
    [
        [complex(0.39, 0.18), complex(-0.22, 0.74), complex(0.15, 0.76)],
        [complex(0.69, 0.24), complex(-0.57, -0.66), complex(0.6, -0.13)],
    ],
    dtype=torch.complex128,
)
with torch.no_grad():
    Model()(x)  # This works.
    program = torch.export.export(Model(), (x,))
    package = torch._inductor.aoti_compile_and_package(program)
    model = torch._inductor.aoti_load_package(package)
    model(x)
