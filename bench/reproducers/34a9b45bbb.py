# [torchscript, optimized] full: internal-assertion at alias_analysis.cpp:623
import torch


class Model(torch.nn.Module):
    def forward(self):
        return torch.full([0], False)


with torch.no_grad():
    Model()()  # This works.
    model = Model()
    model.training = False
    model = torch.jit.optimize_for_inference(torch.jit.trace(model, (), check_trace=False))
    model()
