import os
import resource
import signal
import subprocess
import sys
import time
from multiprocessing.connection import wait as wait_for_files
from pathlib import Path

import pytest

from neuri.errors import UserError
from neuri.process import Done, RemoteError, Server, self_test, wait
from tests.process import jobs
from tests.process.jobs import AMPLE


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + AMPLE / 2
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_calls_change_what_later_forks_see_and_workers_change_nothing():
    with Server(list, "a") as server:
        server.call(list.append, "b")
        assert server.run(jobs.get_state, seconds=AMPLE) == ["a", "b"]
        assert server.run(jobs.clear_state, seconds=AMPLE) == []
        assert server.call(list.copy) == ["a", "b"]


def test_the_server_is_set_apart(capfd):
    with Server(list, env={"CHOSEN": "yes", "MKL_NUM_THREADS": "3"}) as server:

        def inside(function, *args):
            return server.call(jobs.in_server, function, *args)

        names = ("CHOSEN", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
        assert [inside(os.getenv, name) for name in names] == ["yes", "3", "1"]
        assert inside(os.getsid, 0) != os.getsid(0)
        assert inside(resource.getrlimit, resource.RLIMIT_CORE)[0] == 0
        inside(print, "noise")
        server.run(jobs.apply, os.write, 2, b"noise", seconds=AMPLE)
        scratch = Path(inside(os.getcwd))
        assert scratch.is_dir() and scratch != Path.cwd()
    assert not scratch.exists()
    assert capfd.readouterr() == ("", "")


def test_a_server_can_be_closed_during_setup():
    with Server(time.sleep, 10 * AMPLE) as server:
        assert not server.ready(0.2)
    with pytest.raises(ValueError, match="ended"):
        server.ready()


def test_large_setup_arguments_arrive():
    with Server(len, bytes(3 << 20)) as server:
        assert server.run(jobs.get_state, seconds=AMPLE) == 3 << 20


FAILURES = [
    (jobs.refuse, UserError, "^mend this$"),
    (jobs.blunder, RemoteError, "(?s)in blunder.*KeyError: 'missing'"),
]


@pytest.mark.parametrize(
    ("function", "error", "text"), [*FAILURES, (os.abort, RemoteError, "(?s)died.*Aborted")]
)
def test_a_failed_setup_surfaces(function, error, text):
    with Server(function) as server, pytest.raises(error, match=text):
        server.ready()


def test_a_library_that_does_not_import_is_a_matter_of_set_up(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise OSError('libcudnn.so.9 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    message = "^broken does not import: OSError: libcudnn.so.9 is missing$"
    with Server(__import__, "broken") as server, pytest.raises(UserError, match=message):
        server.ready()


@pytest.mark.parametrize(("function", "error", "text"), FAILURES)
def test_exceptions_surface_and_the_server_goes_on(server, function, error, text):
    with pytest.raises(error, match=text):
        server.call(jobs.in_server, function)
    with pytest.raises(error, match=text):
        server.run(jobs.apply, function, seconds=AMPLE)
    assert server.call(len) == 0


def test_what_cannot_be_pickled_is_an_error_and_the_server_goes_on(server):
    with pytest.raises(TypeError, match="pickle"):
        server.call(len, sys.stdout)
    with pytest.raises(RemoteError, match="pickle"):
        server.run(jobs.apply, memoryview, b"", seconds=AMPLE)
    assert server.call(len) == 0


def test_large_messages_cross_without_deadlock(server):
    messages = [bytes([number]) * (2 << 20) for number in range(3)]
    worker = server.spawn(jobs.echo)
    assert wait([worker], 0.05) == []
    for message in [*messages, None]:
        worker.send(message)
    assert [worker.receive() for _ in range(4)] == [*messages, Done("bye")]
    assert worker.closed


def test_a_worker_works_with_the_standard_wait(server):
    with server.spawn(jobs.echo) as idle, server.spawn(jobs.echo) as worker:
        worker.send("hello")
        assert wait_for_files([idle, worker], AMPLE) == [worker]
        assert worker.receive() == "hello"
        assert worker.usage().rss > 1 << 20 and server.usage().rss > 1 << 20
    assert not running(worker.pid)


def test_cpu_time_includes_children():
    with Server(list) as server:
        worker = server.spawn(jobs.apply, jobs.burn_in_child, 0.5)
        assert worker.receive() == Done(None)
        assert worker.usage().cpu_seconds >= 0.49
        assert worker.peak_rss > 1 << 20
        own = server.usage().cpu_seconds
        assert server.total_cpu_seconds() >= own + 0.45
    assert server.total_cpu_seconds() >= own + 0.45


def test_a_dead_worker_leaves_no_child_folder_or_descriptor(server):
    def descriptors():
        server.call(len)  # The server has finished reaping once it answers.
        return [sorted(os.listdir(f"/proc/{pid}/fd")) for pid in (os.getpid(), server.pid)]

    before = descriptors()
    worker = server.spawn(jobs.leave_child)
    child, folder = worker.receive()
    assert running(child) and os.path.isdir(folder)
    worker.send("die")
    assert worker.receive().signal == "SIGABRT"
    assert not running(child) and not os.path.exists(folder)
    assert descriptors() == before


def test_losing_the_server_is_not_blamed_on_a_case():
    with Server(list) as server:
        worker = server.spawn(jobs.echo)
        os.kill(server.pid, signal.SIGKILL)
        with pytest.raises(RemoteError, match="fork server died"):
            worker.receive()


def test_nothing_outlives_a_killed_coordinator(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", "from tests.process.jobs import coordinate; coordinate()"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as coordinator:
        pids = [int(pid) for pid in coordinator.stdout.readline().split()]
        alive, folders = [running(pid) for pid in pids], list(tmp_path.iterdir())
        coordinator.kill()
    assert alive == [True] * 5 and folders
    assert eventually(lambda: not any(map(running, pids)) and not any(tmp_path.iterdir()))


def test_a_worker_can_start_its_own_server(server):
    state, death = server.run(jobs.nest, seconds=AMPLE)
    assert state == list("inner")
    assert (death.signal, death.case) == ("SIGABRT", b"case")


def test_self_test(server):
    assert self_test() == ["success", "exception", "crash"]
    assert self_test(server, thorough=True)[3:] == ["hang", "huge allocation"]


def test_self_test_notices_broken_crash_capture():
    with Server(jobs.lose_stacks) as server, pytest.raises(UserError, match="without its stack"):
        self_test(server)
