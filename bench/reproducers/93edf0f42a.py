# [eager] new_full: internal-assertion at Quantizer.cpp:447
import torch


def quantised(values, dtype):
    return torch.quantize_per_tensor(values, 0.05, 128 if dtype == torch.quint8 else 0, dtype)


x = quantised(torch.tensor(-0.31), torch.qint8)
x.new_full([], 1.0)
