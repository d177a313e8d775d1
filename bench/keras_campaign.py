"""A `--target keras` campaign: its diversity, its models, and the memory of all its processes.

python bench/keras_campaign.py OUT [--time 30m] [--jobs 2] [--seed 1]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from neuri.process import procfs


def proportional_size(pid: int) -> int:
    """Bytes, with each shared page divided among the processes that map it."""
    with suppress(OSError):
        if found := re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M):
            return int(found[1]) << 10
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--time", default="30m")
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--seed", default="1")
    settings = [f"--{name}={value}" for name, value in vars(parser.parse_args()).items()]
    command = [sys.executable, "-m", "neuri", "mutate", "--target=keras", "--json", *settings]
    peak = 0
    with tempfile.TemporaryFile() as output:
        campaign = subprocess.Popen(command, stdout=output)
        while campaign.poll() is None:
            processes = [campaign.pid, *procfs.descendants(campaign.pid)]
            peak = max(peak, sum(map(proportional_size, processes)))
            time.sleep(10)
        output.seek(0)
        status = json.load(output)
    print(json.dumps(status, indent=2))
    print(f"Peak memory (PSS): {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
