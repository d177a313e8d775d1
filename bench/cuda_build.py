"""A CUDA build of PyTorch on a machine without a GPU: mapping, arming, and a campaign on the CPU.

python bench/cuda_build.py OUT [SECONDS [TARGET...]]

Run it with the Python of that build. The campaign watches the CUDA libraries too, as one with
`--device cuda` does. Mapping is timed only if NEURI_CACHE names an empty folder.
"""

import importlib
import sys
import time
from pathlib import Path

from neuri.cli.watch import Watcher
from neuri.coverage import Collector, Numbering, SiteSet
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.settings import Settings, compile_cache
from neuri.gpu import Gpus
from neuri.libraries.torch import TorchLibrary
from neuri.process import Server

FILES = TorchLibrary(gpus=Gpus(("0",))).native_files()


class WatchingCuda(Watcher):
    def numbering(self, library):
        return Numbering.of(FILES)


def load(seen: SiteSet):
    TorchLibrary().load()
    return Collector(seen)


def arm(collector: Collector) -> str:
    start = time.process_time()
    reason = Numbering.of(FILES).arm(collector)
    assert reason is None, reason
    seconds = time.process_time() - start
    # The code of a file is writable once it is armed.
    maps = Path("/proc/self/maps").read_text().splitlines()
    armed = sorted({line.rpartition("/")[2] for line in maps if " rwx" in line and ".so" in line})
    return f"Armed {', '.join(armed)} in {seconds:.1f} s"


def main() -> None:
    out, seconds = Path(sys.argv[1]).resolve(), float(sys.argv[2]) if sys.argv[2:] else 300
    print(f"torch {TorchLibrary().version()}; all times are CPU")
    for file in FILES:
        start = time.process_time()
        sites = Numbering.of([file]).native_sites
        print(f"{file.name}: {sites:,} sites, ready in {time.process_time() - start:.1f} s")
    out.mkdir(parents=True, exist_ok=True)
    seen = SiteSet.create(out.with_suffix(".sites"), Numbering.of(FILES).native_sites)
    with Server(load, seen) as server:
        print(server.call(arm), flush=True)
    out.with_suffix(".sites").unlink()

    targets = tuple(sys.argv[3:]) or TorchLibrary().targets
    settings = Settings(out, compile_cache(), targets=targets, seconds=seconds, seed=1)
    with WatchingCuda() as watcher:
        status = run_campaign(settings, watcher)
    print(f"{status.cpu_seconds:.0f} s, {status.sites:,} sites, {status.findings} findings")
    for name, target in status.targets.items():
        print(f"{name}: {target.cpu_seconds:.0f} s, {target.tally}")
    print(f"{len(status.set_aside)} rules set aside", *status.set_aside, sep="\n  ")


if __name__ == "__main__":
    # Under its own name, so that the server can import the functions that it is sent.
    importlib.import_module(Path(__file__).stem).main()
