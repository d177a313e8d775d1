import pytest

from neuri.coverage import Collector, Numbering, SiteSet
from neuri.coverage.elf import open_binary
from neuri.libraries.torch import TorchLibrary
from neuri.process import Server
from neuri.process.watched import watching
from tests.builds import meters, patches
from tests.coverage.sample import needs_traps

pytestmark = needs_traps

OPTIONS = ["trace-pc", "trace-pc-guard", "inline-8bit-counters"]
# Its width divides with a remainder, and then without one: the only difference in its branches.
UNEVEN, EVEN = meters.Window(width=8, stride=2), meters.Window(width=9, stride=2)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def server():
    """It has the callbacks, and none of the builds, which all register the same operators."""
    with watching([patches.built("trace-pc", operators=False)]), Server(TorchLibrary().load) as own:
        own.ready()
        yield own


def climb(backend, channel, numbering, seen):
    import torch

    torch.ops.load_library(numbering.files[0])
    collector = Collector(seen)
    assert numbering.arm(collector) is None
    counts = []
    for window in [*meters.LADDER, *meters.LADDER]:
        torch.ops.patches.unfold(torch.ones(window[:3]), *window[3:])
        counts.append(len(seen.claim(collector.take())))
    return counts


@pytest.mark.parametrize("option", OPTIONS)
def test_each_nested_condition_of_an_operator_is_news_once(option, server, tmp_path):
    numbering = Numbering.of([patches.built(option)])
    assert numbering.instrumented() == {"libpatches.so": option}
    assert numbering.native_sites < 60  # The rest of the file was compiled without it.
    seen = SiteSet.create(tmp_path / "set", numbering.native_sites)
    counts = server.run(climb, numbering, seen, seconds=60)
    assert list(map(bool, counts)) == [True] * 6 + [False] * 6


@pytest.mark.parametrize(
    ("option", "flags"),
    [
        ("inline-8bit-counters", ["-O0"]),
        ("inline-8bit-counters", ["-fsanitize=fuzzer-no-link,undefined"]),
        ("trace-pc-guard", ["-O2", "-fno-plt"]),
        ("trace-pc-guard", ["-fcf-protection", "-Wl,-z,ibtplt", "-w", "-s"]),
    ],
)
def test_there_is_one_site_for_each_edge_that_clang_numbered(option, flags):
    file = patches.built(option, *flags, operators=False)
    with open_binary(file) as binary:
        edges = len(binary.section("__sancov_cntrs")) + len(binary.section("__sancov_guards")) // 4
    assert Numbering.of([file]).native_sites == edges > 30


def test_a_plain_build_is_not_taken_for_an_instrumented_one():
    assert Numbering.of([patches.built("plain", operators=False)]).instrumented() == {}


def test_traps_follow_gcov_but_for_an_edge_into_a_block_that_was_reached():
    calls = [UNEVEN._replace(padding=1), UNEVEN, EVEN, *meters.LADDER[1:]]
    branches, _ = meters.new_branches(patches.built("gcov", "-O0", operators=False), calls)
    blocks, _ = meters.new_sites(patches.built("plain", "-O0", operators=False), calls)
    edges, _ = meters.new_sites(patches.built(OPTIONS[2], "-O0", operators=False), calls)
    assert list(map(bool, branches)) == list(map(bool, edges)) == [True, False] + [True] * 6
    assert list(map(bool, blocks)) == [True, False, False] + [True] * 5
    assert {name for name, _, _ in branches[2]} == {"div_rtn.h"}
