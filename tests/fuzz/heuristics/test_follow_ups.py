from contextlib import suppress
from pathlib import Path
from random import Random

from neuri.fuzz.heuristics.buckets import Buckets
from neuri.fuzz.heuristics.rate_limits import RateLimits
from neuri.fuzz.heuristics.sweeps import sweep
from neuri.fuzz.heuristics.yields import Yields
from neuri.graph import Graph, lineage


def graph(api, rest=""):
    sources = "input x: float32[1, 2, 3, 4]\ninput index: int64[2]"
    return Graph.parse(f"neuri-graph 1 torch\n{sources}\ny = torch.{api}(x, index)\n{rest}")


def swept(has_kernel):
    """What a sweep tries, as dtype, channels-last and backward."""
    tried, steps = [], sweep(graph("take"), True, lambda _: True)
    with suppress(StopIteration):
        variant = next(steps)
        while True:
            x, index = variant.program().sources
            assert index.type.dtype == "int64"
            tried.append((x.type.dtype, x.strides == (24, 1, 8, 2), x.grad))
            variant = steps.send(50 if has_kernel(*tried[-1]) else 0)
    return tried


def test_a_sweep_that_finds_nothing_is_short():
    tried = swept(lambda *_: False)
    assert tried == [("float64", False, False), ("float32", True, False), ("float32", False, True)]


def test_a_sweep_goes_on_while_it_finds_kernels():
    tried = swept(lambda dtype, *_: "float" in dtype)
    floats = {"float64", "bfloat16", "float16"}
    for kind in [(False, False), (True, False), (False, True), (True, True)]:
        assert {each[0] for each in tried if each[1:] == kind} >= floats
    assert not {"complex128", "uint8"} & {each[0] for each in tried}


def test_a_dry_bucket_is_avoided_until_it_has_a_find():
    buckets, random, dry = Buckets(["rule", "gap"]), Random(0), graph("take")

    def accepted(candidate, origin="rule"):
        return sum(buckets.accepts(candidate, origin, random) for _ in range(100))

    buckets.charge(dry, "rule", 10.0, found=False)
    assert accepted(dry) < 5
    others = accepted(graph("gather")), accepted(graph("take", "under jvp()")), accepted(dry, "gap")
    assert others == (100, 100, 100)
    buckets.charge(dry, "rule", 10.0, found=True)
    assert accepted(dry) == 100


def test_a_steady_origin_keeps_its_share_without_finds():
    yields = Yields(["rule", "hazard"])
    for _ in range(100):
        yields.charge("rule", 1.0, 15, False)
        yields.charge("hazard", 1.0, 0, False)

    def weight(steady):
        return yields.times([["rule"], ["hazard"]], [0.5, 0.5], [False, steady])[1]

    assert weight(steady=False) < 0.1 and weight(steady=True) == 0.5


def test_a_rate_limited_variant_runs_at_once_and_then_seldom():
    rate_limits = RateLimits({"tuned": 4, "other": 9})
    admitted = [rate_limits.admit([each]) for each in ["plain", "tuned", "plain"] * 3]
    assert admitted == [True, True, True, True, False, True, True, True, True]


def test_no_file_name_breaks_a_lineage():
    begun = lineage.of_seed(Path("/a/b > c/d\n\udcff.graph"))
    assert lineage.steps(lineage.extended(begun, "swap")) == ["seed b _ c/d ?.graph", "swap"]
    assert lineage.origin(begun) == "seed"
