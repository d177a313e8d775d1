"""Millions of traps in a real library change nothing that it computes."""

import pytest

from neuri.coverage import Collector, Numbering, SiteSet
from neuri.libraries.registry import library
from neuri.process import Server
from tests.coverage.sample import needs_traps

pytestmark = needs_traps


def compute(backend, channel):
    import torch
    import torch.nn.functional as F

    torch.manual_seed(0)
    torch.set_num_threads(3)
    results = []
    for dtype in (torch.float32, torch.float64, torch.bfloat16):
        image = torch.randn(2, 3, 17, 17, dtype=dtype, requires_grad=True)
        features = F.max_pool2d(F.conv2d(image, torch.randn(8, 3, 3, 3, dtype=dtype)).relu(), 2)
        tokens = F.layer_norm(features.flatten(2), [49])
        loss = F.scaled_dot_product_attention(tokens, tokens, tokens).log_softmax(-1).mean()
        results += [loss, *torch.autograd.grad(loss, image)]
    large = torch.randn(300, 300)  # Enough to be shared among the threads.
    results += [large.erf().sum(0), large.sort().values, large.to(torch.int8).cumsum(1)]
    results += [torch.linalg.svdvals(large[:9, :9]), torch.fft.rfft(large[0]).abs()]
    results += [(large > 2).float().to_sparse() @ large, torch.einsum("ij,kj->ik", large, large)]
    with pytest.raises(RuntimeError) as refusal:
        large.view(7, -1)
    return [each.detach().double().numpy().tobytes() for each in results], str(refusal.value)


def compute_armed(backend, channel, numbering, seen):
    collector = Collector(seen)
    assert numbering.arm(collector) is None
    results = compute(backend, channel)
    assert not collector.reclaim_signal()
    seen.claim(collector.take())
    return results


def test_an_armed_pytorch_computes_the_same_bits(tmp_path):
    torch = library("torch")
    numbering = Numbering.of(torch.native_files())
    seen = SiteSet.create(tmp_path / "set", numbering.native_sites)
    with Server(torch.load) as server:
        values, message = server.run(compute, seconds=60)
        assert server.run(compute_armed, numbering, seen, seconds=60) == (values, message)
    assert 10_000 < len(seen) < numbering.native_sites / 10
