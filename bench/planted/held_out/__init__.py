"""Do not read this folder if you work on the search. It is for final measurements only."""
