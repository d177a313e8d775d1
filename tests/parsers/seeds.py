"""Writes starting inputs for the parsers' fuzzer: the seed graphs, and some shipped rules."""

import lzma
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
_RULES_PER_FILE = 25


def inputs():
    yield from (path.read_text() for path in ROOT.glob("corpus/*/*.graph"))
    yield (ROOT / "tests/formats/graph-1.graph").read_text()
    for path in sorted(ROOT.glob("neuri/rules/data/*/*.xz")):
        _, *entries = re.split(r"\n+(?=[a-z])", lzma.decompress(path.read_bytes()).decode())
        tables = {each.split()[1]: each for each in entries if each.startswith("table")}
        for entry in entries[:: len(entries) // _RULES_PER_FILE + 1]:
            needed = [tables[name][:300].rpartition("\n")[0] for name in _tables_of(entry)]
            yield "\n".join(['neuri-rules 1 torch "1"', *needed, entry])


def _tables_of(entry):
    return re.findall(r"^ +dtypes (\w+)", entry, re.MULTILINE)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(inputs()):
        (folder / f"seed-{number}").write_text(text)
