"""What `neuri cover` adds to a command that trains a small network, with the map cached.

python bench/cover_overhead.py [--seconds 60] [torch|tf]

The two run at the same time, and so meet the same load on the machine.
"""

import argparse
import os
import subprocess
import sys

_NETWORKS = {
    "torch": """
import torch
from torch import nn
model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(2), nn.Linear(225, 64), nn.TransformerEncoderLayer(64, 4, 128))
optimiser = torch.optim.Adam(model.parameters())
def step():
    optimiser.zero_grad()
    model(torch.randn(32, 3, 32, 32)).sin().mean().backward()
    optimiser.step()
""",
    "tf": """
import tensorflow as tf
weights = [tf.Variable(tf.random.normal([3, 3, n, 16])) for n in (3, 16)]
@tf.function
def step():
    with tf.GradientTape() as tape:
        x = tf.random.normal([32, 32, 32, 3])
        for each in weights:
            x = tf.nn.max_pool2d(tf.tanh(tf.nn.conv2d(x, each, 1, "SAME")), 2, 2, "SAME")
        loss = tf.reduce_mean(tf.sin(x))
    for each, gradient in zip(weights, tape.gradient(loss, weights)):
        each.assign_sub(0.01 * gradient)
""",
}
_CALIBRATE = """
import time
step()
start = time.process_time()
for _ in range(50):
    step()
print(start, (time.process_time() - start) / 50)
"""


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", default="torch", choices=_NETWORKS)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_CPP_MIN_LOG_LEVEL="3")
    network = _NETWORKS[options.library]
    cover = [sys.executable, "-m", "neuri", "cover", "--library", options.library, "--"]
    # This also fills the cache.
    output = subprocess.check_output([*cover, sys.executable, "-c", network + _CALIBRATE])
    start_up, step = map(float, output.splitlines()[0].split())
    steps = max(1, round((options.seconds - start_up) / step))
    command = [sys.executable, "-c", f"{network}\nfor _ in range({steps}): step()"]
    plain, covered = map(
        cpu_seconds, [subprocess.Popen(command), subprocess.Popen(cover + command)]
    )
    added = covered - plain
    print(f"{plain:.1f} CPU s alone; covered, {added:.1f} s or {added / plain:.1%} more")


if __name__ == "__main__":
    main()
