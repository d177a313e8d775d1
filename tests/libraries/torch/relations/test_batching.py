import pytest
import torch

from neuri.libraries.torch.relations.ways.batching import member

ADD = "input x: float32[4] grad\nweight w: float32[4] grad\ny = torch.add(x, w)\nrun backward()"
VARIANTS = ("vmap", "vmap-first", "vmap-rest", "vmap-gradients")


class MixesMembers(torch.autograd.Function):
    forward = staticmethod(lambda x, y: x + y)
    setup_context = staticmethod(lambda context, inputs, output: None)
    backward = staticmethod(lambda context, gradient: (gradient, gradient))

    @staticmethod
    def vmap(info, in_dims, *operands):
        pairs = zip(operands, in_dims, strict=True)
        return sum(x if dim is None else x.movedim(dim, 0) for x, dim in pairs).flip(0), 0


@pytest.mark.parametrize("relation", VARIANTS)
def test_a_batching_rule_that_mixes_members_is_reported(related, monkeypatch, relation):
    verdict = related(relation, ADD)
    assert verdict.compared and not verdict.fault
    monkeypatch.setattr(torch, "add", MixesMembers.apply)
    assert "The result of vmap is wrong" in related(relation, ADD).message


def test_writes_to_an_input_do_not_pass_from_member_to_member(related):
    text = "input x: float32[3]\ninput y: float32[3]\nz = torch.exp_(y)\nv = torch.add(x, z)"
    verdict = related("vmap-first", text)
    assert verdict.compared and not verdict.fault


@pytest.mark.parametrize("number", [1, 2])
def test_members_differ_and_stay_valid(number):
    factor = torch.arange(1.0, 10).reshape(3, 3).tril()
    assert torch.equal(member(factor, number), member(factor, number).tril())
    assert not torch.equal(member(factor, number), factor)
    definite = member(factor @ factor.T, number)
    assert torch.equal(definite, definite.T) and torch.linalg.eigvalsh(definite).min() > 0
    offsets, indices = torch.tensor([0, 2, 5]), torch.tensor([2, 0, 1])
    assert torch.equal(member(offsets, number), offsets)
    assert member(indices, number).tolist() != [2, 0, 1]
    assert sorted(member(indices, number).tolist()) == [0, 1, 2]


def test_a_rare_outcome_of_many_hidden_draws_is_no_fault(related):
    layer = "y = torch.nn.TransformerDecoderLayer(12, 1, 0, 0.5, bias=False)(x, x)"
    mode = 'under vmap(axis=0, inputs=slice(None, None, None), randomness="different")'
    text = f"input x: bfloat16[3, 4, 12] = normal(seed=0)\n{layer}\n{mode}"
    assert related("transform", text).dismissed == "randomness"
