"""What the loops learn as they run, to spend their time better. docs/benchmarks.md ablates each.

Their state is in memory that a fork server shares with its workers, so it outlives each worker.
Updates are not locked: a lost one only blurs a statistic.
"""
