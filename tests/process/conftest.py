import pytest

from neuri.process import Limits, Server


@pytest.fixture(scope="session")
def server():
    with Server(list, limits=Limits(memory=64 << 20)) as server:
        yield server
