import pytest

from neuri.worker import Limits, Server


@pytest.fixture(scope="session")
def server():
    with Server(list, limits=Limits(memory=64 << 20)) as server:
        yield server
