"""What the tests have fork servers and workers do."""

import os

from neuri.targets import gpu


def prepare(gpus):
    gpu.prepare_server(gpus)
    return gpus


def start(gpus):
    return gpus.start()


def visible(gpus, channel):
    return os.environ["CUDA_VISIBLE_DEVICES"]


def hold(gpus, channel):
    gpus.start()
    channel.send(visible(gpus, channel))
    channel.receive()
