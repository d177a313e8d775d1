"""A one-core `torch.eager` campaign for each strategy, beside the baselines, on one meter.

python bench/campaign_coverage.py [--time 4m] [--seed 1] [STRATEGY ...]

A campaign's sites are those of its valid graphs, replayed in a fresh process.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from typing import Any

from neuri.baselines.replay import replay
from neuri.campaign.seeds import bundled, read_seeds
from neuri.coverage import Numbering
from neuri.rules import load_rules
from neuri.targets.registry import library


def neuri(command: str, *arguments: str) -> Any:
    line = [sys.executable, "-m", "neuri", command, "--json", *arguments]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def shipped_sites() -> int:
    """Every seed and record, each record with its backward pass where it has one."""
    torch, rules = library("torch"), load_rules("torch")
    graphs = [seed.graph for seed in read_seeds([bundled() / "torch"], print)]
    records = (index for index in range(len(rules)) if rules[index].grade == "record")
    graphs += filter(None, (rules.instance(index, 0, backward=True) for index in records))
    return len(replay(torch, Numbering.of(torch.native_files()), graphs).sites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategies", nargs="*", default=["guided"])
    parser.add_argument("--time", default="4m")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()

    baseline = ["--library", "torch", "--", sys.executable, "-m", "neuri.baselines.opinfo"]
    opinfo, shipped = neuri("cover", *baseline)["sites"], shipped_sites()
    print(f"OpInfo baseline: {opinfo:,} sites. Shipped seeds and records: {shipped:,} sites.")
    for strategy in options.strategies:
        with tempfile.TemporaryDirectory() as out:
            settings = f"--target torch.eager --jobs 1 --strategy {strategy} --time {options.time}"
            status = neuri("mutate", *settings.split(), "--seed", options.seed, "--out", out)
            sites = neuri("cover", out)["sites"]
        runs, cpu = status["runs"], status["cpu_seconds"]
        print(
            f"{strategy}: {sites:,} sites, {sites / opinfo:.2f} times OpInfo, "
            f"{sites / shipped:.2f} times the seeds and records\n"
            f"  {runs:,} distinct graphs of {status['nodes'] / runs:.1f} nodes in {cpu:.0f} CPU s, "
            f"{runs / cpu:,.0f} a second; {status['corpus']:,} kept\n"
            f"  {status['checked_valid'] / status['checked']:.1%} of the rule-checked were valid; "
            f"triage took {status['triage_cpu_seconds']:.0f} CPU s; {status['findings']} findings",
            flush=True,
        )


if __name__ == "__main__":
    main()
