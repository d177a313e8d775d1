"""A campaign as one HTML file, with no script and nothing to fetch."""

from neuri.report.page import render

__all__ = ["render"]
