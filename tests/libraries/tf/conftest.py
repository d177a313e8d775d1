import pytest

from neuri.libraries.tf import TensorFlowLibrary
from neuri.process import Death, Server


@pytest.fixture(scope="session")
def tf_server():
    """TensorFlow stays out of pytest's process, where its threads would spoil later forks."""
    if TensorFlowLibrary().version() is None:
        pytest.skip("TensorFlow is not installed")
    with Server(TensorFlowLibrary().load) as server:
        yield server


@pytest.fixture
def in_tf(tf_server):
    """Runs `function(backend, channel, *args)` in a fresh worker."""

    def run(function, *args):
        answer = tf_server.run(function, *args, seconds=60)
        assert not isinstance(answer, Death), answer.stderr
        return answer

    return run
