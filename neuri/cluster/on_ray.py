"""The nodes of a Ray cluster, each with an agent as an actor."""

import logging
import os
import socket
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from random import Random
from typing import Any

from neuri import __version__
from neuri.cluster.agent import Agent
from neuri.cluster.hub import Lost, Node
from neuri.cluster.local import start_local
from neuri.cluster.messages import Dispatch, Report
from neuri.errors import UserError
from neuri.fuzz.settings import Settings

LOCAL = "local"
_CONNECT_SECONDS = 10
_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def ray_cluster(settings: Settings) -> Iterator["RayCluster"]:
    address = settings.ray
    assert address is not None
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        if address == LOCAL:
            with start_local(settings.jobs, **_QUIET) as ray:
                yield RayCluster(ray, settings)
            return
        _require_listener(address)
        import ray  # type: ignore[no-redef]
    except ModuleNotFoundError as error:
        if error.name != "ray":
            raise
        how = "pip install ray (or, in a checkout, pip install '.[cluster]')"
        raise UserError(f"--ray needs Ray. Install it with: {how}") from error
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UserError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield RayCluster(ray, settings)
    finally:
        ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
        raise UserError(
            f"--ray takes HOST:PORT of the cluster's head, auto or local, not {address}"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UserError(f"no Ray cluster answers at {address}: {error}") from error


class RayCluster:
    def __init__(self, ray: Any, settings: Settings) -> None:
        self._ray = ray
        self._settings = settings
        self._actors = ray.remote(Agent)
        self._taken: set[str] = set()

    def newcomers(self, orders: bytes, random: Random) -> list[Node]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes: list[Node] = []
        for about in self._ray.nodes():
            id, resources = about["NodeID"], about["Resources"]
            cores = int(resources.get("CPU", 0))
            cores = min(cores, self._settings.jobs or cores)
            if not about["Alive"] or id in self._taken or not cores:
                continue
            actor = self._actors.options(
                num_cpus=cores,
                num_gpus=resources.get("GPU", 0) if self._settings.device != "cpu" else 0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(id, soft=False),
            ).remote(__version__, orders, cores, random.getrandbits(32))
            self._taken.add(id)
            name = f"{about['NodeManagerHostname']} ({id[:8]})"
            nodes.append(_RayNode(self._ray, actor, name, id, self._taken))
        return nodes


class _RayNode:
    def __init__(self, ray: Any, actor: Any, name: str, id: str, taken: set[str]) -> None:
        self.name = name
        self._ray = ray
        self._actor = actor
        self._id = id
        self._taken = taken
        self._has_answered = False

    def swap(self, dispatch: Dispatch) -> Future[Report]:
        answer: Future[Report] = Future()

        def translate(done: Future[Report]) -> None:
            error = done.exception()
            if error is None:
                self._has_answered = True
                answer.set_result(done.result())
            elif self._has_answered:
                answer.set_exception(Lost())
            else:
                reason = str(error).strip().splitlines()[-1]
                answer.set_exception(UserError(f"neuri does not start there: {reason}"))

        self._actor.swap.remote(dispatch).future().add_done_callback(translate)
        return answer

    def close(self, for_good: bool) -> None:
        self._ray.kill(self._actor)
        if not for_good:
            self._taken.discard(self._id)
