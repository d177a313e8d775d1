"""Makes what a source needs, without a campaign."""

from neuri._core import Diversity
from neuri.fuzz.heuristics.yields import Yields
from neuri.fuzz.sources.base import Context
from neuri.fuzz.sources.catalogue import Catalogue
from neuri.fuzz.strategies import ORIGINS


def context_of(library, rules, backend=None):
    catalogue = Catalogue(rules)
    return Context(
        library=library,
        backend=backend,
        catalogue=catalogue,
        seeds=[],
        eager_corpus=None,
        diversity=Diversity(catalogue.space),
        yields=Yields(ORIGINS),
        places=lambda _, count: iter(range(count)),
        guided=True,
        mcmc=True,
        largest_parent=24,
        most_nodes=8,
    )
