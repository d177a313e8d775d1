"""Coverage of the library under test, as one set of numbered sites.

numbering = Numbering.of(library.native_files())      # any process; no framework needed
seen = SiteSet.create(path, numbering.native_sites)   # the coordinator; both pickle

probe = Probe(seen)                                   # a fork server, after the import
why_not = numbering.arm(probe)
probe.prepare_fork()                                  # before each fork

new = probe.take()                                    # a worker, after each case

Python arcs reach the same probe from a `neuri.coverage.tracer.Tracer`.
"""

from neuri.coverage._native import Probe, SiteSet
from neuri.coverage.mapper import Progress, Sites
from neuri.coverage.numbering import Numbering

__all__ = ["Numbering", "Probe", "Progress", "SiteSet", "Sites"]
