"""Functions for servers and workers to run. Free of pytest, which each server would import."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import time

from neuri.errors import UserError
from neuri.process import Server, _crash

AMPLE = 60
SPIN = [sys.executable, "-S", "-c", "while True: pass"]


def apply(state, channel, function, *args):
    return function(*args)


def in_server(state, function, *args):
    return function(*args)


def as_case(state, channel, seconds, function, *args):
    channel.begin(b"case", seconds)
    return function(*args)


def get_state(state, channel):
    return state


def refuse():
    raise UserError("mend this")


def blunder():
    return {}["missing"]


def native(library, name):
    return getattr(ctypes.CDLL(library), name)()


def burn(seconds):
    start = time.process_time()
    while time.process_time() - start < seconds:
        pass


def burn_in_child(seconds):
    code = f"import time\nwhile time.process_time() < {seconds}: pass"
    subprocess.run([sys.executable, "-S", "-c", code], check=True)


def spin_deaf():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    burn(AMPLE)


def fill_shared_memory(size):
    memory = mmap.mmap(-1, size)  # Shared pages escape the kernel's limit on data.
    for offset in range(0, size, mmap.PAGESIZE):
        memory[offset] = 1
    time.sleep(AMPLE)


def allocate_in_child_then_here(size):
    subprocess.run([sys.executable, "-S", "-c", f"bytes({size})"], check=True)
    try:
        bytes(size)
    except MemoryError:
        return "only the child could"


def write_file(size):
    try:
        with open("big", "wb") as file:
            file.write(bytes(size))
    except OSError:
        return os.path.getsize("big")


def echo(state, channel):
    while (message := channel.receive()) is not None:
        channel.send(message)
    return "bye"


def shout_then_abort(state, channel):
    print("x" * (3 << 20))
    while os.fstat(1).st_size > 1 << 20:
        time.sleep(0.01)
    print("last words", file=sys.stderr)
    os.abort()


def crash_after_cases(state, channel, cases, end):
    for case in cases:
        channel.begin(case, AMPLE)
    if end:
        channel.end()
    os.abort()


def many_short_cases(state, channel, count, each, limit):
    for _ in range(count):
        channel.begin(b"same", limit)
        burn(each)
        channel.end()
    return "finished"


def square(state, channel, item):
    if item == "crash":
        channel.begin(b"third call", AMPLE)
        os.abort()
    if item == "hang":
        burn(AMPLE)
    return item * item


def pid(state, channel, item):
    return os.getpid()


def nest(state, channel):
    with Server(list, "inner") as inner:
        death = inner.run(as_case, AMPLE, os.abort, seconds=AMPLE)
        return inner.run(get_state, seconds=AMPLE), death


def leave_child(state, channel):
    channel.send((subprocess.Popen(["sleep", "60"]).pid, os.getcwd()))
    channel.receive()
    os.abort()


def sprawl(state, channel):
    """Starts a child that leaves the session, and a nested server with a worker."""
    inner = Server(list)
    pids = [
        os.getpid(),
        subprocess.Popen(["sleep", "60"], start_new_session=True).pid,
        inner.spawn(echo).pid,
        inner.pid,
    ]
    channel.send(pids)
    time.sleep(AMPLE)


def coordinate():
    server = Server(list)
    print(*server.spawn(sprawl).receive(), server.pid, flush=True)
    server.call(in_server, time.sleep, AMPLE)


def clear_state(state, channel):
    state.clear()
    return state


def lose_stacks():
    _crash.install = lambda *args: None


def begin_zeros(state, channel, size):
    channel.begin(bytes(size), AMPLE)


def state_for(state, channel, item):
    return state


def killed_while(state, channel, marker):
    """As if by the kernel, for as long as `marker` has bytes. Each kill takes one."""
    if left := marker.read_bytes():
        marker.write_bytes(left[1:])
        os.kill(os.getpid(), signal.SIGKILL)
    return "lived"
