"""Starts a Ray of our own, which talks to this machine alone."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

# Ray reads these as it is imported.
_LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this makes Ray use loopback on Linux too, and not look for a route out.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise any user of the machine could run code through it.
    "RAY_AUTH_MODE": "token",
}
_OBJECT_STORE_BYTES = 256 << 20


@contextmanager
def confined() -> Iterator[dict[str, Any]]:
    """For starting Ray, before it is imported. Gives the options that each node needs."""
    os.environ.update(_LOOPBACK)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    from ray._private.node import Node

    # Even without a dashboard and statistics, Ray's API server asks the metadata addresses of
    # three clouds who they are. So does a node that finds a TPU.
    with mock.patch.object(Node, "start_api_server"):
        yield {
            "include_dashboard": False,
            "resources": {"TPU": 0},
            "object_store_memory": _OBJECT_STORE_BYTES,
        }


@contextmanager
def start_local(cores: int, **options: Any) -> Iterator[Any]:
    """Gives the module `ray`, connected. With 0 `cores`, Ray counts them."""
    scratch = tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True)
    with scratch as folder, confined() as confinement:
        import ray

        try:
            ray.init("local", num_cpus=cores or None, _temp_dir=folder, **confinement, **options)
            yield ray
        finally:
            ray.shutdown()
