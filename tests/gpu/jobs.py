"""What the tests have fork servers and workers do."""

import ctypes
import os

from neuri import gpu
from neuri.gpu.kernels import Launches


def prepare(gpus):
    gpu.prepare_server(gpus)
    return gpus


def start(gpus):
    return gpus.start(lambda: None)


def visible(gpus, channel):
    return os.environ["CUDA_VISIBLE_DEVICES"]


def hold(gpus, channel):
    start(gpus)
    channel.send(visible(gpus, channel))
    channel.receive()


def kernels_of_a_fake_graph(gpus, channel):
    launches, driver = Launches(), ctypes.CDLL("libcuda.so.1")
    driver.fake_graph(b"never", b"launched", False)
    before = launches.take()
    driver.fake_graph(b"outer", b"inner", True)
    return before, launches.take()


def kernels_of_a_real_graph(gpus, channel):
    import torch

    launches, graph = Launches(), torch.cuda.CUDAGraph()
    x = torch.ones(8, device="cuda")
    with torch.cuda.graph(graph):
        x.sin_()
    launches.take()
    graph.replay()
    return launches.take()
