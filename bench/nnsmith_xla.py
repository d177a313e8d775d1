"""Runs NNSmith on XLA for a budget of CPU seconds, to be measured by `neuri cover`.

pip install nnsmith
python bench/nnsmith_xla.py 30    # Its first start probes operators, and caches the result.
neuri cover --library tf --json -- python bench/nnsmith_xla.py 600
"""

import itertools
import os
import resource
import signal
import sys
import tempfile
import time
from types import SimpleNamespace

from neuri.libraries.tf.adapter.startup import import_tensorflow

# Some tests never end, or take all memory. NNSmith then starts again, with the time that is left.
_TEST_SECONDS = 15
_MEMORY = 4 << 30


def fuzz(seed: int, seconds: int) -> None:
    from nnsmith.cli import fuzz as command

    def clock() -> float:
        """CPU time, so that a busy machine takes nothing from it. It is read for every test."""
        signal.setitimer(signal.ITIMER_PROF, _TEST_SECONDS)
        return time.process_time()

    command.time = SimpleNamespace(time=clock)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    settings = f"model.type=tensorflow backend.type=xla fuzz.root=report{seed} fuzz.seed={seed}"
    sys.argv[1:] = [*settings.split(), f"fuzz.time={seconds}"]
    command.main()


def main() -> None:
    budget = int(sys.argv[1])
    import_tensorflow()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for seed in itertools.count(1):
            left = int(budget - sum(os.times()[:4]))
            if left < _TEST_SECONDS:
                return
            if not os.fork():
                try:
                    fuzz(seed, left)
                finally:
                    os._exit(0)
            os.wait()


if __name__ == "__main__":
    main()
