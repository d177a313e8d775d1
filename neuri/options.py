"""A campaign's options, as the command line, a TOML file and the Python API give them."""

import os
import re
import secrets
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuri.errors import UserError, unknown
from neuri.fuzz.settings import Settings, Strategy, compile_cache, usable_jobs

DEFAULT_OUT = Path("neuri-out")

_LISTS = {"corpus", "target", "watch", "rules", "ops", "dtypes", "variant", "set"}
# These may not be empty lists: `corpus = []` is more likely a mistake than a wish for all seeds.
_ALL_BY_DEFAULT = {"corpus": "the bundled seeds", "target": "every target of each library"}
_PATHS = {"corpus", "out", "watch", "rules", "suppress", "diff"}
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(sorted(_PATHS), ((str, os.PathLike), "a path, in quotes")),
    **dict.fromkeys(("target", "strategy", "device", "ray"), ((str,), "a name, in quotes")),
    **dict.fromkeys(("runs", "jobs", "seed"), ((int,), "a whole number")),
    **dict.fromkeys(("ops", "dtypes", "variant"), ((str,), "a name, in quotes")),
    "set": ((str,), '"KEY=VALUE", or a table'),
    "time": ((str, int, float), 'a duration such as "10m"'),
    "fail-on-finding": ((bool,), "true or false"),
}
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * 86400),
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_AMOUNT = rf"({_NUMBER})\s*({'|'.join(_UNITS)})(?![a-z])"


def parse_duration(text: str) -> float:
    spelt = text.lower().strip()
    if seconds := _seconds(spelt):
        return seconds
    nearest = _nearest_duration(spelt)
    hint = f"Did you mean {nearest}?" if nearest else "Write it as 90s, 10m, 1h30m or 2d."
    raise UserError(f"the time {text} is not a duration. {hint}")


def _seconds(spelt: str) -> float:
    """0 if it is no duration."""
    if re.fullmatch(_NUMBER, spelt):
        return float(spelt)
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", spelt):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3])
    if re.fullmatch(rf"{_AMOUNT}(,?\s*(and\s+)?{_AMOUNT})*", spelt):
        return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, spelt))
    return 0


def _nearest_duration(spelt: str) -> str | None:
    """For what could mean two things: 8:00 is eight hours to some, and eight minutes to Slurm."""
    if both := re.fullmatch(r"(\d+)(?::|\s*h[a-z]*\s*)(\d\d?)", spelt):
        parts = zip(map(int, both.groups()), "hm", strict=True)
        return "".join(f"{amount}{unit}" for amount, unit in parts if amount) or None
    with_point = spelt.replace(",", ".", 1)
    return with_point if _seconds(with_point) else None


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` and `~user` expanded."""
    text = os.fspath(path)
    if not text or "\0" in text:
        raise UserError(f"{text!r} is not a path")
    expanded, first = os.path.expanduser(text), text.partition("/")[0]
    if expanded.startswith("~") and not os.path.lexists(first):
        raise UserError(
            f"{text}: there is no home folder {first}. If that is meant as a plain name, give the "
            "whole path."
        )
    return Path(expanded)


def read_options(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to it."""
    path = user_path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        options = checked({key.replace("_", "-"): value for key, value in table.items()})
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: a settings file must be UTF-8 text") from error
    except (tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from error
    for key in _PATHS & options.keys():
        value = options[key]
        options[key] = [path.parent / p for p in value] if key in _LISTS else path.parent / value
    return options


def checked(options: Mapping[str, object]) -> dict[str, Any]:
    """Those that are given, with lists as lists and paths as paths."""
    result: dict[str, Any] = {}
    for key, value in options.items():
        if key not in _TYPES:
            raise unknown("key", key, _TYPES)
        if value == [] and key in _ALL_BY_DEFAULT:
            raise UserError(f"{key} is empty. Leave it out to get {_ALL_BY_DEFAULT[key]}.")
        if key == "set" and isinstance(value, Mapping):
            value = [f"{name}={each!r}" for name, each in value.items()]
        if value is not None:
            several = value if key in _LISTS and isinstance(value, list | tuple) else [value]
            values = [_converted(key, each) for each in several]
            if values:
                result[key] = values if key in _LISTS else values[0]
    return result


def _converted(key: str, value: Any) -> object:
    types, description = _TYPES[key]
    if not isinstance(value, types) or isinstance(value, bool) != (bool in types):
        raise UserError(f"{key} must be {description}, not {value!r}")
    if key in ("runs", "jobs") and isinstance(value, int) and value < 1:
        raise UserError(f"{key} must be at least 1")
    if key == "strategy" and value not in list(Strategy):
        raise unknown("strategy", str(value), Strategy)
    if key == "time":
        return parse_duration(f"{value:f}" if isinstance(value, float) else str(value))
    return user_path(str(value)) if key in _PATHS else value


def settings_of(options: Mapping[str, Any]) -> Settings:
    """From checked options."""
    from neuri.libraries.registry import expand_targets

    targets = tuple(expand_targets(options.get("target", ())))
    device = options.get("device", "cpu")
    return Settings(
        out=options.get("out", DEFAULT_OUT),
        cache=compile_cache(),
        corpus=tuple(options.get("corpus", ())),
        targets=targets,
        seconds=options.get("time"),
        runs=options.get("runs"),
        jobs=options.get("jobs") or (0 if "ray" in options else usable_jobs(targets, device)),
        seed=options.get("seed", secrets.randbits(32)),
        strategy=Strategy(options.get("strategy", Strategy.GUIDED)),
        rules=tuple(path.resolve() for path in options.get("rules", ())),
        suppressions=options.get("suppress"),
        device=device,
        watch=tuple(path.resolve() for path in options.get("watch", ())),
        ray=options.get("ray"),
        ops=tuple(options.get("ops", ())),
        dtypes=tuple(options.get("dtypes", ())),
        variants=tuple(options.get("variant", ())),
        overrides=tuple(options.get("set", ())),
        patch=_read_patch(options["diff"]) if "diff" in options else "",
    )


def _read_patch(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if not text.strip():
        raise UserError(f"{path} is empty. `git diff` leaves out what is staged or committed.")
    return text
