"""Inductor reduces over every axis for any(dim=[]). The result is inside a dataclass."""

import dataclasses

import torch


@dataclasses.dataclass
class Out:
    y: torch.Tensor


def model(x):
    return Out(x.any(dim=[]))


def example_inputs() -> tuple:
    return (torch.ones(2, 3),)
