import ctypes
import subprocess

import pytest

from neuri.coverage import Collector, Numbering, SiteSet
from tests.coverage.sample import needs_traps

pytestmark = needs_traps

# The first jump skips a block and joins the other path. The second has its target to itself.
_SOURCE = r"""
asm(".text\n.balign 64\n.type _Z9magnitudei,@function\n_Z9magnitudei:\n"
    "  mov %edi,%eax\n  test %edi,%edi\n  {disp32} jns 1f\n  neg %eax\n"
    "1: cmp $100,%eax\n  {disp32} jg 2f\n  ret\n  nop\n"
    "2: mov $100,%eax\n  ret\n.size _Z9magnitudei,.-_Z9magnitudei\n");
[[gnu::visibility("hidden")]] int magnitude(int);
extern "C" int call(int x) { return magnitude(x); }
"""


@pytest.fixture
def armed(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    (tmp_path / "edges.cpp").write_text(_SOURCE)
    command = "c++ -O1 -shared -fPIC -Wl,--build-id edges.cpp -o libedges.so"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    call = ctypes.CDLL(str(tmp_path / "libedges.so")).call
    numbering = Numbering.of([tmp_path / "libedges.so"], with_edges=True)
    collector = Collector(SiteSet.create(tmp_path / "set", numbering.native_sites))
    assert numbering.arm(collector) is None
    yield call, numbering, collector
    collector.close()


def test_a_jump_to_a_block_that_was_reached_otherwise_shows_once(armed):
    call, numbering, collector = armed
    [edge] = range(numbering.own_sites, numbering.native_sites)
    assert call(-5) == 5 and edge not in collector.take()
    assert (call(7), collector.take().tolist()) == (7, [edge])
    assert (call(8), collector.take().tolist()) == (8, [])
    collector.rearm([edge])
    assert call(500) == 100 and edge in collector.take()
    collector.rearm([edge])
    collector.close()
    assert (call(9), collector.take().tolist()) == (9, [])
