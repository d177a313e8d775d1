# [aoti] new_full: AssertionError: expected arg to be int, float, or bool, got <class 'complex'>
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.new_full([], complex(1.0, 1.0))


x = torch.tensor([complex(-1.1, -0.021), complex(-0.23, 0.28), complex(-0.39, 0.61)])
with torch.no_grad():
    Model()(x)  # This works.
    program = torch.export.export(Model(), (x,))
    package = torch._inductor.aoti_compile_and_package(program)
    model = torch._inductor.aoti_load_package(package)
    model(x)
