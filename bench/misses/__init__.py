"""Measures how many wrong results the oracle reports.

    python -m bench.misses [--count 2000] [--library tf] [--missed FILE]

`graphs` draws graphs as a campaign does. `witnesses` finds out by experiment which elements of
their eager results are settled, and `spoiler` changes some of those. Neither asks the oracle.
`judging` then shows the oracle each spoilt run as if a target had made it.
"""
