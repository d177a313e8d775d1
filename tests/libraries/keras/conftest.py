"""Keras runs in fork servers, where it cannot disturb other tests."""

import pytest

from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.adapter import backends
from neuri.process import Death, Server


def _without_channel(backend, _channel, function, args):
    return function(backend, *args)


@pytest.fixture(scope="package")
def on_backend():
    """Gives, for a backend's name, what runs `function(KerasBackend, *args)` in a worker."""
    servers = {}

    def runner(name):
        if KerasLibrary().version() is None or name not in backends.installed():
            pytest.skip(f"Keras or {name} is not installed")
        if name not in servers:
            servers[name] = Server(KerasLibrary().load, env={"KERAS_BACKEND": name})

        def run(function, *args):
            answer = servers[name].run(_without_channel, function, args, seconds=120)
            assert not isinstance(answer, Death), answer
            return answer

        return run

    yield runner
    for server in servers.values():
        server.close()


@pytest.fixture
def in_keras(on_backend):
    return on_backend(next(iter(backends.installed()), "torch"))
