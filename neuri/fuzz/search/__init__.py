"""The loops that workers run, and how they choose what to run next.

What a search has learnt is in memory that its fork server shares with all its workers, so it
outlives each of them. Updates are not locked: a lost one only blurs a statistic.
"""
