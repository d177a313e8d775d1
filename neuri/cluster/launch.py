"""Runs a campaign where its settings say."""

from neuri.cluster.hub import run_on_cluster
from neuri.cluster.on_ray import ray_cluster
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings
from neuri.process.watched import watching
from neuri.store import Status


def launch(settings: Settings, audience: Audience) -> Status:
    if settings.ray is None:
        with watching(settings.watch):
            return run_campaign(settings, audience)
    with ray_cluster(settings) as cluster, watching(settings.watch):
        return run_on_cluster(settings, audience, cluster)
