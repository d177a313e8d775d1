# [eager] mul under functionalize of functionalize: internal-assertion at
# FunctionalStorageImpl.cpp:105
import torch


def body(x, y):
    return torch.mul(y, x)


def with_functionalize(x, y):
    return torch.func.functionalize(body, remove="mutations")(x, y)


def f(x, y):
    return torch.func.functionalize(with_functionalize, remove="mutations")(x, y)


x = torch.tensor(-0.25)
y = torch.tensor(0.43)
f(x, y)
