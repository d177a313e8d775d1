"""Sets the source branches of several testers side by side, from their `neuri cover --lcov` files.

    python bench/source_branches.py guided=guided.info opinfo=opinfo.info

NeuRI's paper leaves the kernels out, which `Without ATen/native` follows.
"""

import sys
from pathlib import Path

from neuri.measure.cover.lcov import branches_by_file


def counts(lcov: Path) -> tuple[int, int, int, int]:
    """The branches taken and all that exist, with the kernels and without them."""
    files = list(branches_by_file(lcov.read_text()))
    scope = [each for each in files if "/ATen/native/" not in each.name]
    return (
        sum(each.sites for each in files),
        sum(each.total for each in files),
        sum(each.sites for each in scope),
        sum(each.total for each in scope),
    )


def main() -> None:
    sides = {name: counts(Path(file)) for name, file in (x.split("=", 1) for x in sys.argv[1:])}
    first, total, first_in_scope, total_in_scope = next(iter(sides.values()))
    print(f"| Side | All {total:,} | Ratio | Without `ATen/native`, {total_in_scope:,} | Ratio |")
    print("|---|---|---|---|---|")
    for name, (taken, _, in_scope, _) in sides.items():
        ratios = first / taken, first_in_scope / in_scope
        print(f"| {name} | {taken:,} | {ratios[0]:.2f} | {in_scope:,} | {ratios[1]:.2f} |")


if __name__ == "__main__":
    main()
