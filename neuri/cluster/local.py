"""Starts a Ray of our own, which talks to this machine alone."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

# Ray reads these as it is imported.
LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this makes Ray use loopback on Linux too, and not look for a route out.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise any user of the machine could run code through it.
    "RAY_AUTH_MODE": "token",
}
_OBJECT_STORE_BYTES = 256 << 20


@contextmanager
def start_local(cores: int, **options: Any) -> Iterator[Any]:
    """Gives the module `ray`, connected. With 0 `cores`, Ray counts them."""
    os.environ.update(LOOPBACK)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray._private.node import Node

    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder:
        try:
            # Without a dashboard and statistics, its API server would still ask the metadata
            # addresses of three clouds who they are. So would a node that finds a TPU.
            with mock.patch.object(Node, "start_api_server"):
                ray.init(
                    "local",
                    num_cpus=cores or None,
                    resources={"TPU": 0},
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _node_ip_address="127.0.0.1",
                    _temp_dir=folder,
                    **options,
                )
            yield ray
        finally:
            ray.shutdown()
