"""A script as an issue has it: no example_inputs(), and no comparison."""

import torch


def negate_windows(signal, *, step):
    signal.unfold(0, 2, step).neg_()
    return {"signal": signal}


print(torch.compile(negate_windows)(torch.arange(1.0, 9.0), step=3))
