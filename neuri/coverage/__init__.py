"""Coverage of the library under test, as one set of numbered sites.

numbering = Numbering.of(library.native_files())      # any process; no framework needed
seen = SiteSet.create(path, numbering.native_sites)   # the coordinator; both pickle

collector = Collector(seen)                                   # a fork server, after the import
why_not = numbering.arm(collector)
collector.prepare_fork()                                  # before each fork

new = collector.take()                                    # a worker, after each case

Python arcs reach the same collector from a `neuri.coverage.tracer.Tracer`.
"""

from neuri.coverage._native import Collector, SiteSet
from neuri.coverage.mapper import Progress, Sites
from neuri.coverage.numbering import Numbering

__all__ = ["Collector", "Numbering", "Progress", "SiteSet", "Sites"]
