import pytest

from neuri.targets.registry import library


@pytest.fixture(scope="session")
def backend():
    return library("torch").load()
