"""Decides whether a target computed a model wrongly. Nothing here knows a particular library.

In a fork server:

    judge = Judge(library, cache_folder, rules, array_folders)  # Imports the library.
    judge.warm_up("torch.inductor")        # Once for each target, so that forks are cheap.

In a worker forked from it, for graphs that are valid in eager mode:

    verdicts = judge.judge("torch.inductor", graphs, around=lambda position: tracer)
    judge.close()                          # Or just end the worker.

`library.targets[name]` suggests a `batch_size` and a `time_limit` in CPU seconds for one
call, without importing the library. `around(position)` is entered around each compile of
`graphs[position]` and of no other graph, so coverage has an owner; it may be entered several
times. If the worker dies, judge the batch's graphs one by one to find the owner. Given `packs`,
several graphs may share one compile: see `neuri.oracle.packs`.

A worker starts a fork server for each voter of a target with `panels`, and for each variant with an
environment of its own. Each costs an import of the library: keep such a worker for many batches.
Given a `Coverage`, `judge.voters.take()` has what the voters reached inside `around`.

A `Verdict` whose outcome is FAULT makes its case only a suspect, which goes to `neuri.triage`.
"""

from neuri.oracle.judge import Case, Judge, ModelFile
from neuri.oracle.verdict import Kind, Verdict

__all__ = ["Case", "Judge", "Kind", "ModelFile", "Verdict"]
