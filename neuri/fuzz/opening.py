"""Opens a campaign: reads its seeds, chooses its libraries and takes its folder."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from random import Random

from neuri.coverage import Numbering
from neuri.coverage import Progress as MappingProgress
from neuri.errors import UserError
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.aim.resolve import aimed
from neuri.fuzz.corpus import Corpus
from neuri.fuzz.disk import explaining_full_disk, require_room
from neuri.fuzz.memory import SharedMemory
from neuri.fuzz.progress import Progress
from neuri.fuzz.queues import split_time
from neuri.fuzz.recheck import follow_suppressions
from neuri.fuzz.seeds import Seed, bundled, read_seeds
from neuri.fuzz.settings import Settings
from neuri.fuzz.stored_options import store_options
from neuri.graph import Graph
from neuri.libraries import registry
from neuri.libraries.common.library import Library
from neuri.process.watched import watched_objects
from neuri.store import FindingRecord, Status, Store
from neuri.triage import Suppressions


class Audience:
    """Whoever watches the campaign. This one ignores all that it is told."""

    wants_to_stop = False

    def numbering(self, library: Library) -> Numbering:
        return numbering_of(library)

    def warn(self, message: str) -> None: ...
    def begin(self, status: Status) -> None: ...
    def update(self, status: Status) -> None: ...
    def announce(self, finding: FindingRecord) -> None:
        """Called for a finding that is new, or has a new state."""


@dataclass(frozen=True)
class Campaign:
    settings: Settings
    audience: Audience
    seeds: list[Seed]
    shares: dict[str, float]
    store: Store
    corpora: list[Corpus]
    memory: SharedMemory
    progress: Progress
    suppressions: Suppressions
    random: Random
    focuses: dict[str, Focus]  # By library.

    def save_bug(self, what: str, trace: str, graph: Graph | None = None) -> None:
        if path := self.store.add_bug(trace, graph):
            self.audience.warn(f"{what}; see {path}")


@contextmanager
def open_campaign(settings: Settings, audience: Audience) -> Iterator[Campaign]:
    seeds = read_seeds(settings.corpus or [bundled()], audience.warn)
    libraries = _libraries(settings, seeds, audience.warn)
    settings, libraries, focuses = aimed(settings, libraries, audience.numbering)
    for place in settings.corpus:
        if settings.out.resolve().is_relative_to(place.resolve()):
            raise UserError(f"{settings.out} is inside the corpus {place}. Choose another --out.")
    shares = split_time(libraries, settings.targets)
    suppressions = Suppressions.read(settings.suppressions)
    require_room(settings)
    with explaining_full_disk(settings.out), ExitStack() as resources:
        store = resources.enter_context(Store(settings.out, write=True))
        memory = resources.enter_context(closing(SharedMemory()))
        store_options(store, settings)
        store.begin_run()
        follow_suppressions(store, suppressions)
        corpora = []
        for library in libraries:
            corpus = Corpus(library, audience.numbering(library), store, memory, audience.warn)
            corpora.append(resources.enter_context(closing(corpus)))
        progress = Progress(store, corpora, settings, shares)
        # A resumed campaign must not repeat the draws of its earlier runs.
        random = Random(f"{settings.seed} {store.status().tally.runs}")
        yield Campaign(
            settings,
            audience,
            seeds,
            shares,
            store,
            corpora,
            memory,
            progress,
            suppressions,
            random,
            focuses,
        )


def _libraries(settings: Settings, seeds: list[Seed], warn: Callable[[str], None]) -> list[Library]:
    seeded = list(dict.fromkeys(seed.graph.library for seed in seeds))
    if settings.targets:
        names = list(dict.fromkeys(registry.library_of(each).name for each in settings.targets))
    else:
        # If none is installed, the first is kept, so that the error gives its install command.
        names = [name for name in seeded if registry.known_library(name).version()] or seeded[:1]
        for name in sorted(set(seeded) - set(names)):
            warn(f"skipped the seeds for {name}, which is not installed")
    for name in set(names) - set(seeded):
        raise UserError(f"none of the seeds is for {name}")
    # In the registry's order, which has the one that starts soonest first.
    known = [each.name for each in registry.libraries() if each.name in names]
    return [set_up(registry.library(name), settings) for name in known]


def set_up(library: Library, settings: Settings) -> Library:
    targets = [name for name in settings.targets if name in library.targets]
    return library.set_up_for(targets, settings.device)


def numbering_of(library: Library, progress: MappingProgress | None = None) -> Numbering:
    return Numbering.of([*library.native_files(), *watched_objects()], progress)
