import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from neuri.process import DeathKind, Limits, Server
from neuri.process.current_input import MAX_CASE_BYTES
from neuri.process.link import RemoteError
from neuri.process.symbols import function_at
from tests.process import jobs
from tests.process.jobs import AMPLE


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "lib faults.so"
    source = Path(__file__).with_name("faults.cpp")
    # Shifted, so that addresses differ from file offsets as they do in some frameworks.
    flags = ["-O0", "-w", "-shared", "-fPIC", "-pthread", "-Wl,-Ttext-segment=0x200000"]
    subprocess.run(["c++", *flags, source, "-o", path], check=True)
    return str(path)


def case(server, function, *args, seconds=AMPLE):
    return server.run(jobs.as_case, seconds, function, *args, seconds=None)


def functions(death):
    return [frame.function for frame in death.native_stack]


def test_a_crash_has_its_signal_case_and_stacks(server, library):
    death = case(server, jobs.native, library, "null_store")
    assert (death.kind, death.signal, death.case) == (DeathKind.CRASH, "SIGSEGV", b"case")
    assert functions(death)[:2] == ["planted::Store(int*)", "null_store"]
    assert death.native_stack[0].file == library
    assert death.python_stack.splitlines()[0].endswith("in native")


@pytest.mark.parametrize(
    ("fault", "name", "function"),
    [
        ("overflow_stack", "SIGSEGV", "planted::Recurse(int)"),
        ("store_in_thread", "SIGSEGV", "planted::Store(int*)"),
        ("smash_stack", "SIGSEGV", "smash_stack"),
        ("corrupt_heap", "SIGABRT", "corrupt_heap"),
    ],
)
def test_a_wrecked_process_still_gives_a_stack(server, library, fault, name, function):
    death = case(server, jobs.native, library, fault)
    assert (death.kind, death.signal) == (DeathKind.CRASH, name)
    assert function in functions(death)
    assert ("free" in death.stderr) == (fault == "corrupt_heap")


@pytest.mark.parametrize("number", [signal.SIGBUS, signal.SIGFPE, signal.SIGILL])
def test_other_fatal_signals(server, number):
    death = case(server, signal.raise_signal, number)
    assert (death.kind, death.signal) == (DeathKind.CRASH, number.name)
    assert death.native_stack


def test_a_trap_handler_of_the_server_stays_in_force(library):
    with Server(jobs.native, library, "count_traps") as server:
        assert case(server, jobs.native, library, "trap") == 1


@pytest.mark.parametrize(("function", "code"), [(os._exit, 0), (os._exit, 7), (sys.exit, 3)])
def test_an_exit(server, function, code):
    death = case(server, function, code)
    assert (death.kind, death.exit_code, death.case) == (DeathKind.EXIT, code, b"case")


@pytest.mark.parametrize("last", [b"", b"short", bytes(range(256)) * 20_000], ids=len)
def test_the_last_case_begun_owns_a_crash(server, last):
    death = server.run(jobs.crash_after_cases, [b"an earlier case", last], False, seconds=AMPLE)
    assert death.case == last


def test_a_case_that_ended_owns_nothing(server):
    assert server.run(jobs.crash_after_cases, [b"over"], True, seconds=AMPLE).case is None


def test_an_oversized_case_is_our_bug():
    with Server(list) as server, pytest.raises(RemoteError, match="above the limit"):
        server.run(jobs.begin_zeros, MAX_CASE_BYTES + 1, seconds=AMPLE)


def test_a_hang_has_its_case_and_stacks(server, library):
    death = case(server, jobs.native, library, "spin", seconds=0.3)
    assert (death.kind, death.signal, death.case) == (DeathKind.HANG, None, b"case")
    assert functions(death)[0] == "planted::Spin()"
    assert "in native" in death.python_stack


def test_a_running_child_uses_up_the_limit_and_is_charged(server):
    worker = server.spawn(jobs.as_case, 0.3, subprocess.run, jobs.SPIN)
    assert worker.receive().kind is DeathKind.HANG
    # Far below the CPU time that would pass before the wall-clock backstop.
    assert 0.29 <= worker.usage().cpu_seconds < 3


def test_waiting_does_not_use_up_the_limit(server):
    assert case(server, time.sleep, 0.6, seconds=0.1) is None


def test_each_case_has_the_limit_afresh(server):
    assert server.run(jobs.many_short_cases, 5, 0.12, 0.3, seconds=AMPLE) == "finished"


def test_a_task_out_of_time_blames_no_case(server):
    death = server.run(jobs.many_short_cases, 1000, 0.01, AMPLE, seconds=0.2)
    assert (death.kind, death.case) == (DeathKind.HANG, None)


def test_a_deadlock_meets_the_backstop():
    with Server(list, limits=Limits(stall_seconds=0.1)) as server:
        death = case(server, signal.pause, seconds=0.01)
    assert (death.kind, death.case) == (DeathKind.HANG, b"case")


def test_a_hang_that_blocks_signals_is_killed(server):
    death = case(server, jobs.spin_deaf, seconds=0.1)
    assert (death.kind, death.case, death.native_stack) == (DeathKind.HANG, b"case", ())


def test_ways_to_run_out_of_memory(server, library):
    size = 2 * server.limits.memory
    for job in [
        (bytes, size),
        (jobs.fill_shared_memory, size),
        (jobs.native, library, "huge_vector"),
    ]:
        death = case(server, *job)
        assert (death.kind, death.case) == (DeathKind.MEMORY, b"case"), job


def test_children_are_not_held_to_the_workers_allowance(server):
    assert case(server, jobs.allocate_in_child_then_here, 1 << 30) == "only the child could"


def test_file_size_is_bounded():
    with Server(list, limits=Limits(file_size=1000)) as server:
        assert case(server, jobs.write_file, 1 << 20) == 1000


def test_output_is_trimmed_and_its_tail_kept(server):
    death = server.run(jobs.shout_then_abort, seconds=AMPLE)
    assert "xxx" in death.stderr and death.stderr.endswith("last words\n")
    assert len(death.stderr) < 100_000


def test_files_without_symbols_give_no_name(library, tmp_path):
    assert function_at(library, 0) is None
    assert function_at(__file__, 0) is None
    assert function_at(str(tmp_path / "gone.so"), 0) is None
