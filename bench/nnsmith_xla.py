"""Runs NNSmith on XLA for a budget of CPU seconds, to be measured by `neuri cover`.

pip install nnsmith
python bench/nnsmith_xla.py 30    # Its first start probes operators, and caches the result.
neuri cover --library tf --json -- python bench/nnsmith_xla.py 600
"""

import os
import sys
import tempfile
import time
from types import SimpleNamespace

from neuri.targets.tf.startup import ONE_THREAD, ONEDNN, QUIET


def main() -> None:
    seconds = int(sys.argv[1])
    os.environ.update(ONE_THREAD | QUIET | {ONEDNN: "0"})
    from nnsmith.cli import fuzz

    # Its clock counts CPU time, so that a busy machine takes nothing from it.
    fuzz.time = SimpleNamespace(time=time.process_time)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        settings = "model.type=tensorflow backend.type=xla fuzz.root=report fuzz.seed=1"
        sys.argv[1:] = [*settings.split(), f"fuzz.time={seconds}"]
        fuzz.main()


if __name__ == "__main__":
    main()
