import pytest
import torch

from tests.libraries.torch.relations.test_batching import MixesMembers

SINE = "input x: float32[3, 4]\ninput y: float32[3, 4]\nz = torch.atan2(x, y)\n"
VMAP = 'vmap(axis=0, inputs=slice(None, None, None), randomness="same")'
MODES = (VMAP, "jvp()", "forward_ad(first=True)", "vjp()", "gradients(batched=True)")


class Inconsistent(torch.autograd.Function):
    """Its tangent, its batching rule and its differentiable gradient are all wrong."""

    forward = staticmethod(lambda x, y: x * y)
    jvp = staticmethod(lambda context, x, y: x + y)
    vmap = staticmethod(MixesMembers.vmap)

    @staticmethod
    def setup_context(context, inputs, output):
        context.save_for_backward(*inputs)

    @staticmethod
    def backward(context, gradient):
        x, y = context.saved_tensors
        return gradient * y * (1 + torch.is_grad_enabled()), gradient * x


@pytest.mark.parametrize("mode", [*MODES, "gradients(order=2)", "dispatch_mode()\nunder jvp()"])
def test_a_graph_under_a_transform_is_compared(related, mode):
    verdict = related("transform", f"{SINE}under {mode}")
    assert verdict.compared and not verdict.fault


@pytest.mark.parametrize("mode", MODES)
def test_a_fault_of_the_transform_is_reported(related, monkeypatch, mode):
    def planted(*args):
        if torch.overrides.has_torch_function(args):
            return torch.overrides.handle_torch_function(planted, args, *args)
        return Inconsistent.apply(*args)

    monkeypatch.setattr(torch, "atan2", planted)
    assert related("transform", f"{SINE}under {mode}").fault


def test_the_modes_may_choose_differently_at_a_kink(related):
    text = "input x: float32[4] = full(0.0)\ny = torch.sqrt(x)\nz = torch.relu(y)\nunder jvp()"
    assert not related("transform", text).fault


def test_the_tangents_of_a_model_with_weights_are_examined(related, monkeypatch):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return x * x

        @staticmethod
        def setup_context(context, inputs, output):
            context.save_for_backward(*inputs)

        backward = staticmethod(lambda context, seed: 2 * context.saved_tensors[0] * seed)
        jvp = staticmethod(lambda context, tangent: 7 * tangent)

    monkeypatch.setattr(torch, "square", Square.apply)
    sources = "input x: float32[3]\nweight w: float32[3]\n"
    model = sources + "y = torch.mul(x, w)\nz = torch.square(y)\nunder forward_ad()"
    assert related("transform", model).kind == "wrong-value"


@pytest.mark.parametrize("options", ["", "batched=True"])
@pytest.mark.parametrize("factor", [0, 1])
def test_no_gradient_equals_zeros_and_nothing_else(related, monkeypatch, factor, options):
    class Second(torch.autograd.Function):
        forward = staticmethod(lambda context, x, y: y.clone())
        backward = staticmethod(
            lambda context, seed: (None if torch.is_grad_enabled() else seed * factor, seed)
        )

    monkeypatch.setattr(torch, "atan2", Second.apply)
    verdict = related("transform", f"{SINE}under gradients({options})")
    assert verdict.compared and verdict.fault == bool(factor)
