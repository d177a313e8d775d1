"""Compares the traps with gcov's branches, on the kernels of the tests' custom operators.

Run it from the root of the checkout: python -m bench.builds_gcov
"""

from random import Random

from tests.builds import meters, patches

SEQUENCES, CALLS = 8, 40


def windows(seed: int) -> list[meters.Window]:
    """Random ones, which start anywhere on the way to the hidden write."""
    random = Random(seed)
    drawn: list[meters.Window] = []
    while len(drawn) < CALLS:
        field = random.choice(meters.Window._fields)
        window = random.choice(meters.LADDER)._replace(**{field: random.randint(1, 9)})
        drawn += [window] * (window.columns > 0)
    return drawn


def main() -> None:
    sequences = [windows(seed) for seed in range(SEQUENCES)]
    gcov = patches.built("gcov", "-O0", operators=False)
    runs = [meters.new_branches(gcov, each) for each in sequences]
    branches = [new for news, _ in runs for new in news]
    print(f"gcov at -O0: {runs[0][1]} branch outcomes; {sum(map(bool, branches))} calls add one")
    builds = [("plain", f"-O{level}") for level in "012"]
    builds += [
        ("trace-pc", "-O2"),
        ("inline-8bit-counters", "-O0"),
        ("inline-8bit-counters", "-O2"),
    ]
    for build in builds:
        counted = [meters.new_sites(patches.built(*build, operators=False), s) for s in sequences]
        pairs = list(zip((n for counts, _ in counted for n in counts), branches, strict=True))
        hidden = [new for sites, new in pairs if new and not sites]
        places = sorted({f"{name}:{line}" for new in hidden for name, line, _ in new})
        print(
            f"{' '.join(build)}: {counted[0][1]} sites. Calls new to both: "
            f"{sum(bool(sites and new) for sites, new in pairs)}; to the traps alone: "
            f"{sum(bool(sites and not new) for sites, new in pairs)}; "
            f"to gcov alone: {len(hidden)} {' '.join(places)}"
        )


if __name__ == "__main__":
    main()
