"""How many planted faults does a campaign reach and report, for its CPU time?

    python -m bench.planted verify
    python -m bench.planted run --set open --minutes 15 --seed 1 --strategy guided [--neuri PATH]

The target, `torch.planted`, is the backend `aot_eager` with faults that log when they fire, as in
Magma (Hazimeh, Herrera and Payer, 2020). It is added through an entry point in `site/`.

**Faults.** There are two disjoint sets of 43. Their kinds follow our tally of a public study of 228
silent faults of `torch.compile`: Python constructs 9, operator parameters 8, writes through aliases
7, boundary values 6, optimised sequences 4, state between calls 2, and others 7 (dtypes, layouts,
sizes, gradients, symbolic extents). A model wrote them from those shares, without reading neuri's
search. Each needs two or three conditions. One in each set raises, and the rest are silent.

**Do not read `held_out/` if you work on the search, and run it only for a final measurement.** Its
faults are printed by number. Its campaign's findings describe them, so they are deleted.

A fault edits Dynamo's graph (`steps.py`), changes an ATen operator's result (`operators.py`) or
wraps a call (`calls.py`). Faults of Python constructs read Dynamo's sources and guards, and the
bytecode of the frames that it inlined. They are written for Python 3.11: run `verify` on any other
version of Python or PyTorch. It checks that each fault's witness reaches that fault alone and goes
wrong, and that it agrees with eager mode when no fault is on.

**No guidance.** Real libraries have no branch for each bug, so the conditions are outside what
neuri covers. The entry point is a lone module, Dynamo's records are read in the same way for every
graph, and conditions look at values in NumPy. Only a fault that has fired runs extra kernels.

**Reached** means that a fault's conditions held in a compiled graph that was run, in the search or
in triage. The result need not have changed. Workers append this to a file with the time, and the
driver converts that to the CPU time of the campaign's processes, start-up included. A checkout's
first campaign also maps PyTorch's native sites, so run a short one first.

**Reported** means that a finding's `repro.py` fails with the set on, and either passes with that
fault alone off, or fails with it alone on and passes with none. Its time is when that script
appeared. Suspects that still await triage at the end do not count. Only the faults that a script
reaches are tried, each in a fork of one warm process, and that time is not the campaign's.

An exception in a fault's own code is the benchmark's error. That fault is then skipped for that
graph, and the driver prints the count.
"""
