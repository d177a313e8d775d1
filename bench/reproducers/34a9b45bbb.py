# [torchscript, optimized] full: internal-assertion at alias_analysis.cpp:623
import torch


class Model(torch.nn.Module):
    def forward(self):
        t0 = torch.full([0], False)
        return t0


def example_inputs():
    return ()


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        model = Model()
        model.training = False
        converted = torch.jit.optimize_for_inference(
            torch.jit.trace(model, example_inputs(), check_trace=False)
        )
    run(converted)
