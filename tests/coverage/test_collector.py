import ctypes
import os
import resource
import shutil
import signal
import traceback

import pytest

from neuri.coverage import Collector, Numbering, SiteSet
from tests.coverage.sample import compiled, labels, loaded, needs_traps

pytestmark = needs_traps

# Linked at an address that is not its file offset, as TensorFlow is.
SHIFTED = "-Wl,-Ttext-segment=0x200000"


class Armed:
    def __init__(self, folder, *builds, direct=False):
        self.library = loaded()
        self.numbering = Numbering.of([compiled(*flags) for flags in builds or [()]])
        self.seen = SiteSet.create(folder / "set", self.numbering.native_sites)
        self.collector = Collector(self.seen, direct)
        assert self.numbering.arm(self.collector) is None

    def names(self, sites):
        """The marked ones among the sites of the first file."""
        _, addresses = next(self.numbering.locate(sites))
        return {labels()[address] for address in addresses.tolist() if address in labels()}

    def taken(self):
        return self.names(self.collector.take())


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def armed(tmp_path):
    sample = Armed(tmp_path)
    yield sample
    sample.collector.close()


def in_child(action):
    """The exit status of a forked process that does it, or minus its signal."""
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            action()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_each_branch_reports_once(armed):
    assert armed.taken() == set()
    assert armed.library.call_sign(5) == 1
    assert armed.taken() == {"sign", "not_negative", "positive"}
    assert armed.library.call_sign(7) == 1
    assert len(armed.collector.take()) == 0
    assert (armed.library.call_sign(0), armed.taken()) == (0, {"zero"})
    assert (armed.library.call_sign(-3), armed.taken()) == (-1, {"negative"})


def test_each_case_of_a_jump_table_reports(armed):
    assert (armed.library.call_pick(0), armed.taken()) == (10, {"pick", "dispatch", "case0"})
    assert (armed.library.call_pick(1), armed.taken()) == (11, {"case1"})
    assert (armed.library.call_pick(2), armed.taken()) == (12, {"case2"})
    for case in range(6):
        assert armed.library.call_switch(case) == case + 1
        assert len(armed.collector.take()) > 0


def test_overlapping_instructions_and_data_among_code_are_unharmed(armed):
    assert [armed.library.call_overlap(x) for x in (4, 0)] == [5, 1]
    assert armed.library.call_embedded(0) == 0x06900074


def test_exceptions_unwind(armed):
    assert (armed.library.call_catching(4), armed.taken()) == (4, set())
    assert (armed.library.call_catching(-4), armed.taken()) == (-1, {"sign", "negative"})


def test_threads_that_race_to_a_site_all_get_past_it(armed):
    for _ in range(50):
        assert armed.library.call_racing(4) == 4 * (10 + 11 + 12 - 1)
        sites = armed.collector.take()
        assert len(set(sites.tolist())) == len(sites)
        assert armed.names(sites) == {"pick", "dispatch", "case0", "case1", "case2", "default"}
        armed.collector.rearm(sites)


def test_claimed_sites_are_seen_again_only_on_request(armed):
    armed.library.call_sign(1)
    sites = armed.seen.claim(armed.collector.take())
    armed.collector.rearm(sites)
    armed.library.call_sign(1)
    assert armed.taken() == set()
    armed.collector.rearm(sites)
    armed.library.call_sign(0)
    assert armed.names(armed.collector.take_all()) == {"sign", "not_negative", "zero"}


def test_an_error_path_stays_open_but_costs_ever_fewer_traps(armed):
    reported = []
    for case in range(70_000):
        armed.library.call_sign(-1)
        if len(sites := armed.collector.take()):
            reported.append(case)
            armed.collector.reopen(sites)
    assert reported == [0, 1, 2, 3, 4, *(256 << n for n in range(7)), 32768, 49152, 65536]


def test_a_claimed_site_is_not_reopened(armed):
    armed.library.call_sign(1)
    armed.collector.reopen(armed.seen.claim(armed.collector.take()))
    armed.library.call_sign(1)
    assert len(armed.collector.take_all()) == 0


def test_a_later_fork_skips_what_was_claimed_and_nothing_else(armed):
    def first():
        armed.library.call_sign(1)
        armed.seen.claim(armed.collector.take())
        armed.library.call_sign(0)
        os.kill(os.getpid(), signal.SIGKILL)

    def second():
        assert armed.taken() == set()
        for x in (1, 0, -1):
            armed.library.call_sign(x)
        assert armed.names(armed.collector.take_all()) == {"zero", "negative"}

    assert in_child(first) == -signal.SIGKILL
    armed.library.call_sign(-1)  # The server's own hits belong to no case.
    armed.collector.prepare_fork()
    assert in_child(second) == 0


def test_a_direct_collector_survives_a_crash(tmp_path):
    def crash():
        Armed(tmp_path, direct=True).library.call_sign(0)
        os.kill(os.getpid(), signal.SIGKILL)

    compiled()
    assert in_child(crash) == -signal.SIGKILL
    assert len(SiteSet(tmp_path / "set")) == 3


def test_several_files_share_one_space(tmp_path):
    second = loaded(SHIFTED)
    armed = Armed(tmp_path, (), (SHIFTED,))
    armed.library.call_sign(-1)
    second.call_pick(9)
    (_, first_hits), (_, second_hits) = armed.numbering.locate(armed.collector.take())
    armed.collector.close()
    assert {labels()[address] for address in first_hits} == {"sign", "negative"}
    assert {labels(SHIFTED)[address] for address in second_hits} == {"pick", "default"}


def test_sites_without_traps_behave_like_the_others(armed):
    arcs = [armed.seen.native_sites, armed.seen.native_sites + 9_000_000]
    armed.collector.record(arcs)
    assert armed.collector.take().tolist() == arcs
    armed.collector.record(arcs)
    assert len(armed.collector.take()) == 0
    armed.seen.claim(arcs[:1])
    armed.collector.reopen(arcs)
    armed.collector.record(arcs)
    assert armed.collector.take_all().tolist() == arcs[1:]


def test_a_foreign_trap_still_ends_the_process(armed):
    assert in_child(lambda: armed.library.call_breakpoint(1)) == -signal.SIGTRAP
    assert in_child(lambda: os.kill(os.getpid(), signal.SIGTRAP)) == -signal.SIGTRAP


def test_a_handler_that_replaced_ours_is_noticed_and_gets_its_own_traps(armed):
    def replace():
        assert not armed.collector.reclaim_signal()
        foreign = []
        signal.signal(signal.SIGTRAP, lambda *_: foreign.append(1))
        assert armed.collector.reclaim_signal()
        assert (armed.library.call_sign(-1), armed.taken()) == (-1, {"sign", "negative"})
        assert foreign == []
        assert armed.library.call_breakpoint(1) == 1
        assert (armed.taken(), foreign) == (set(), [1])

    assert in_child(replace) == 0


def test_the_library_can_neither_take_nor_block_the_signal(armed):
    def claim():
        assert armed.library.call_claim_signals(-1) == -1 + 1 + 100  # Its handler got its own trap.
        assert armed.taken() == {"sign", "negative"}
        assert not armed.collector.reclaim_signal()

    assert in_child(claim) == 0


def test_a_file_that_is_loaded_late_is_armed_by_the_next_take(tmp_path):
    library, late = loaded(), shutil.copy(compiled(), tmp_path / "late.so")
    numbering = Numbering.of([late, compiled()])
    seen = SiteSet.create(tmp_path / "set", numbering.native_sites)
    collector = Collector(seen)
    assert numbering.arm(collector) is None
    library.call_sign(-1)
    early = collector.take()
    seen.claim(early[:1] - len(numbering.maps[0]))  # As if by a process that loaded it earlier.
    second = ctypes.CDLL(late)
    second.call_sign(1)
    assert len(collector.take()) == 0
    second.call_sign(-1)
    assert (collector.take_all() + len(numbering.maps[0])).tolist() == early[1:].tolist()
    assert len(early) == collector.armed_modules == 2
    collector.close()


def test_llvm_is_counted_only_on_request_and_after_the_rest(tmp_path):
    library, own = loaded(), Numbering.of([compiled()])
    both = Numbering.of([compiled()], with_llvm=True)
    assert own.native_sites == both.own_sites == both.native_sites - 1
    seen = SiteSet.create(tmp_path / "set", both.native_sites)
    collector = Collector(seen, direct=True)
    assert both.arm(collector) is None
    library.call_llvm(1)
    library.call_sign(-1)
    collector.close()
    assert (len(seen), seen.count_below(both.own_sites)) == (3, 2)


def test_an_inherited_signal_mask_is_harmless(tmp_path):
    def blocked():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
        assert Armed(tmp_path).library.call_sign(1) == 1

    compiled()
    assert in_child(blocked) == 0


def test_a_closed_collector_reports_nothing(armed):
    armed.collector.close()
    armed.collector.rearm(range(armed.seen.native_sites))
    assert (armed.library.call_sign(1), armed.taken()) == (1, set())


def test_a_file_that_is_not_loaded_gives_a_reason(tmp_path):
    numbering = Numbering.of([shutil.copy(compiled(), tmp_path / "copy.so")])
    collector = Collector(SiteSet.create(tmp_path / "set", numbering.native_sites))
    assert "not loaded" in numbering.arm(collector)
    assert len(collector.take()) == 0


def test_code_that_may_not_be_written_gives_a_reason(tmp_path):
    library, numbering = loaded(), Numbering.of([compiled()])
    collector = Collector(SiteSet.create(tmp_path / "set", numbering.native_sites))
    old_kernel = 77

    def hardened():
        deny_write_execute = map(ctypes.c_ulong, (65, 1, 0, 0, 0))  # PR_SET_MDWE, from Linux 6.3
        if ctypes.CDLL(None).prctl(*deny_write_execute) != 0:
            os._exit(old_kernel)
        assert "cannot be made writable" in numbering.arm(collector)
        assert (library.call_sign(1), len(collector.take())) == (1, 0)

    if (status := in_child(hardened)) == old_kernel:
        pytest.skip("this kernel cannot forbid writable code")
    assert status == 0


def test_a_set_of_another_numbering_is_refused(tmp_path):
    with pytest.raises(ValueError, match="another numbering"):
        Numbering.of([compiled()]).arm(Collector(SiteSet.create(tmp_path / "set", 1)))
