import argparse
import json
import sys
import tempfile
from pathlib import Path

import bench.planted
from bench.planted import attribution, campaign, faults, report, verify


def _verify(names: list[str]) -> int:
    failures = 0
    for name in names:
        good = 0
        for fault in faults.load(name):
            try:
                problem = verify.problem(name, fault)
            except Exception as error:
                if name == "open":
                    raise
                problem = f"its witness raises {type(error).__name__}"  # A traceback would show it.
            if problem:
                print(f"{name} {fault.label}: {problem}")
            good += not problem
        print(f"{name}: {good} of {len(faults.load(name))} faults verified")
        failures += len(faults.load(name)) - good
    return 1 if failures else 0


def _run(options: argparse.Namespace) -> int:
    name, seconds, checkout = options.set, options.minutes * 60, options.neuri.resolve()
    with tempfile.TemporaryDirectory(prefix="planted-") as scratch:
        folder = (options.out or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        done = campaign.run(folder, name, seconds, options.seed, options.strategy, checkout)
        shown = {id: attribution.faults_shown(script, name) for _, id, script in done.findings}
    result = {"set": name, "seed": options.seed, "strategy": options.strategy}
    result |= report.figures(name, seconds, done, shown)
    print(report.text(result), file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps(result, indent=1))
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench.planted",
        description=bench.planted.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("verify", help="check each fault against its witness")
    check.add_argument("--set", choices=faults.SETS, help="default: both")
    run = commands.add_parser("run", help="run one campaign, with one job")
    run.add_argument("--set", choices=faults.SETS, required=True)
    run.add_argument("--minutes", type=float, required=True, help="of CPU, start-up included")
    run.add_argument("--seed", type=int, default=1)
    run.add_argument("--strategy", choices=("guided", "blind"), default="guided")
    run.add_argument("--neuri", type=Path, default=campaign.CHECKOUT, help="a built checkout")
    run.add_argument("--out", type=Path, help="a new folder that keeps the open set's campaign")
    run.add_argument("--json", action="store_true", help="print JSON, and the table to stderr")
    options = parser.parse_args()
    if options.command == "verify":
        return _verify([options.set] if options.set else list(faults.SETS))
    if not options.minutes > 0:
        run.error("--minutes must be positive")
    if not (options.neuri / "neuri" / "api.py").is_file():
        run.error(f"{options.neuri} is not a checkout of neuri")
    if options.out and options.set != "open":
        run.error("--out would keep findings that describe the held-out faults")
    if options.out and options.out.exists():
        run.error(f"{options.out} exists")
    return _run(options)


if __name__ == "__main__":
    sys.exit(main())
