import argparse
import itertools
import tempfile
from pathlib import Path

import bench.misses
from bench.misses import cases
from bench.misses.cases import Case
from bench.misses.graphs import graphs
from bench.misses.judging import KERAS_BACKEND, Examiner, excuse, spoilt_cases
from bench.misses.report import report
from neuri.libraries.common.library import Library
from neuri.libraries.keras.adapter import backends
from neuri.libraries.registry import library_of
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules

# A Keras case costs several times as much as another.
_SHARES = {"torch": 9, "tf": 8, "keras": 3}
_SECONDS = 30


def _new_cases(pool: Pool, library: Library, count: int, seed: int) -> list[Case]:
    stream, found = graphs(library, load_rules(library.name), seed), []
    while len(found) < count:
        for _, made in pool.map(spoilt_cases, itertools.islice(stream, 8), _SECONDS):
            found += [] if isinstance(made, Death) else made
    return found[:count]


def _judged(name: str, given: list[Case] | None, count: int, seed: int) -> list[Case]:
    library = library_of(f"{name}.eager")
    environment = backends.environment(KERAS_BACKEND) if name == "keras" else {}
    with (
        tempfile.TemporaryDirectory() as cache,
        Server(Examiner, library, Path(cache), env=environment) as server,
        Pool(server, 1) as pool,
    ):
        spoilt = _new_cases(pool, library, count, seed) if given is None else given
        judged = [
            case._replace(missed="(the oracle died)" if isinstance(why, Death) else why)
            for case, why in pool.map(excuse, spoilt, _SECONDS)
        ]
        print(f"{name}: {len(judged)} cases in {server.total_cpu_seconds():.0f} CPU s", flush=True)
    return judged


def main() -> None:
    parser = argparse.ArgumentParser(description=bench.misses.__doc__)
    parser.add_argument("--count", type=int, default=2000, help="spoilt results, in all")
    parser.add_argument("--library", action="append", choices=_SHARES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=Path, help="judge these saved cases, and make none")
    parser.add_argument("--save", type=Path, help="write every case here, as JSON lines")
    parser.add_argument("--missed", type=Path, help="write the missed cases here")
    options = parser.parse_args()
    names = options.library or list(_SHARES)
    saved = cases.read(options.cases) if options.cases else None
    judged = []
    for name in names:
        count = round(options.count * _SHARES[name] / sum(_SHARES[each] for each in names))
        given = None if saved is None else [case for case in saved if case.library == name]
        if given != []:
            judged += _judged(name, given, count, options.seed)
        if options.save:
            cases.write(options.save, judged)
        if options.missed:
            cases.write(options.missed, [case for case in judged if case.missed])
    print(report(judged))


main()
