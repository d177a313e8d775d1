import pytest

from neuri.libraries.registry import library


@pytest.fixture(scope="session")
def backend():
    return library("torch").load()
