"""Aims a campaign: at operators, dtypes and variants, or at the lines that a patch changes."""
