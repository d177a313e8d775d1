import os
from contextlib import closing

from neuri.fuzz.memory import SharedMemory
from neuri.process import Server
from tests.process import jobs


def test_workers_and_shared_files_need_no_memfd_create_in_python(monkeypatch):
    """conda-forge builds Python against a C library that is too old to have it."""
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with Server(list, "a") as server:
        assert server.run(jobs.get_state, seconds=jobs.AMPLE) == ["a"]
    with closing(SharedMemory()) as memory:
        path = memory.file("stats")
        path.write_bytes(b"shared")
        assert path.read_bytes() == b"shared"
        assert not os.get_inheritable(int(path.name))
