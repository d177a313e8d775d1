"""The reducer's passes for code.

A pass proposes *edits* of a `Draft`'s syntax tree. The draft *mends* each: what has become
undefined gets a stand-in or goes, and so does what has become unused. An edit need not keep the
code's meaning, since the reducer's predicate decides.
"""
