"""Fills in the templates of the reports."""

from datetime import UTC, datetime, timedelta

import jinja2

from neuri import __version__
from neuri.files import Output, stamped
from neuri.report import chart
from neuri.text import public

REPORT = Output(
    "a report from neuri", stamped(r"(?s)\s*<!doctype html>.*<title>.*: neuri report</title>")
)


def fill(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,  # Names and messages come from files and libraries, and stay text.
        finalize=_postable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": "{:,.0f}".format, "of": _share, "clock": _clock}
    environment.globals |= {"frame": chart}
    written = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    return environment.get_template(template).render(written=written, version=__version__, **values)


def _postable(value: object) -> object:
    """Strips the user's paths. Markup comes from a macro, whose values are stripped already."""
    return value if hasattr(value, "__html__") or not isinstance(value, str) else public(value)


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
