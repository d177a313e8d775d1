"""How long a campaign takes to find the fault that a patch plants in the installed PyTorch.

    python bench/patched.py fault.patch --corpus WARM_CAMPAIGN [--unaimed] [--cpu 300]

The patch, with paths such as `a/torch/_inductor/lowering.py`, is applied to a copy that is made of
symbolic links. The campaign ends once a finding's script fails there and passes on the original.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from neuri import api
from neuri.fuzz.settings import compile_cache
from neuri.libraries.registry import library
from neuri.process.installed import package_folder

_LINKED_WHOLE = ("include", "lib", "bin", "share", "test")


def patched_copy(patch: Path, site: Path) -> None:
    """Its folders are real ones, so that Python's caches and our coverage stay inside it."""
    original = package_folder("torch")
    assert original is not None
    shutil.copytree(
        original,
        site / "torch",
        copy_function=os.symlink,
        ignore=lambda folder, _: _LINKED_WHOLE if Path(folder) == original else (),
    )
    for name in _LINKED_WHOLE:
        (site / "torch" / name).symlink_to(original / name)
    git = ["git", "apply", "--include=torch/*.py"]
    # Without the ceiling, git would take a repository above the copy for its root.
    environment = os.environ | {"GIT_CEILING_DIRECTORIES": str(site.parent)}
    listing = subprocess.check_output([*git, "--numstat", patch], cwd=site, env=environment)
    for line in listing.decode().splitlines():
        if (file := site / line.split("\t")[2]).is_symlink():
            content = file.read_bytes()
            file.unlink()
            file.write_bytes(content)
    subprocess.run([*git, patch], cwd=site, env=environment, check=True)


def passes(script: Path, python_path: str) -> bool:
    environment = os.environ | library("torch").environment(compile_cache())
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, script],
            env=environment | {"PYTHONPATH": python_path},
            cwd=folder,
            capture_output=True,
            check=False,
        )
    return done.returncode == 0


def search(options: argparse.Namespace) -> dict[str, object]:
    """Runs in a process that has the copy first on its path."""
    out, patched = options.work / "campaign", os.environ["PYTHONPATH"]
    judged = {each.id for each in api.findings(out)} if out.exists() else set()
    start = api.status(out).cpu_seconds if out.exists() else 0.0
    result: dict[str, object] = {"patch": options.patch.name, "found": None}

    def is_over(now: api.Summary) -> bool:
        for finding in api.findings(out):
            if finding.id not in judged and not result["found"]:
                judged.add(finding.id)
                print(f"{now.cpu_seconds - start:.0f} s: {finding.title}", file=sys.stderr)
                script = finding.reproducer.absolute()
                if passes(script, patched.partition(os.pathsep)[2]) and not passes(script, patched):
                    result.update(found=finding.title, cpu_seconds=round(now.cpu_seconds - start))
        return bool(result["found"]) or now.cpu_seconds - start >= options.cpu

    diff = None if options.unaimed else options.patch
    last = api.mutate(
        out=out, target=options.target, jobs=1, seed=options.seed, diff=diff, until=is_over
    )
    return result | {"reached": last.reached, "not_reached": last.not_reached}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patch", type=lambda text: Path(text).absolute())
    parser.add_argument("--corpus", type=Path, help="A campaign folder to start from a copy of.")
    parser.add_argument("--target", default="torch.inductor")
    parser.add_argument("--cpu", type=float, default=300, help="The budget, in CPU seconds.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unaimed", action="store_true")
    parser.add_argument("--work", type=Path, help="A new folder in which to keep everything.")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        print(json.dumps(search(options)))
        return
    with tempfile.TemporaryDirectory(prefix="neuri-patched-") as scratch:
        work = (options.work or Path(scratch)).absolute()
        patched_copy(options.patch, work / "site")
        if options.corpus:
            shutil.copytree(options.corpus, work / "campaign")
        path = os.pathsep.join(filter(None, [str(work / "site"), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, *sys.argv, "--inside", "--work", str(work)]
        sys.exit(subprocess.run(command, env=os.environ | {"PYTHONPATH": path}).returncode)


if __name__ == "__main__":
    main()
