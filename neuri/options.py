"""A campaign's options, as the command line, a TOML file and the Python API give them."""

import os
import re
import secrets
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuri.campaign.settings import Settings, Strategy, compile_cache, usable_jobs
from neuri.errors import UserError, unknown

DEFAULT_OUT = Path("neuri-out")

_LISTS = {"corpus", "target", "watch", "rules"}
_PATHS = {"corpus", "out", "watch", "rules", "suppress"}
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(sorted(_PATHS), ((str, os.PathLike), "a path, in quotes")),
    **dict.fromkeys(("target", "strategy", "device", "ray"), ((str,), "a name, in quotes")),
    **dict.fromkeys(("runs", "jobs", "seed"), ((int,), "a whole number")),
    "time": ((str, int, float), 'a duration such as "10m"'),
    "fail-on-finding": ((bool,), "true or false"),
}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"\d+(?:\.\d+)?"


def parse_duration(text: str) -> float:
    spelt = text.lower().replace(" ", "")
    spelt += "s" if re.fullmatch(_NUMBER, spelt) else ""
    if re.fullmatch(f"({_NUMBER}[smhd])+", spelt):
        parts = re.findall(f"({_NUMBER})(.)", spelt)
        if seconds := sum(float(amount) * _UNITS[unit] for amount, unit in parts):
            return seconds
    nearest = _nearest_duration(spelt)
    hint = f"Did you mean {nearest}?" if nearest else "Write it as 90s, 10m, 1h30m or 2d."
    raise UserError(f"the time {text} is not a duration. {hint}")


def _nearest_duration(spelt: str) -> str | None:
    if re.fullmatch(r"\d+:\d\d(:\d\d)?", spelt):
        parts = list(zip(spelt.split(":"), "hms", strict=False))
    elif re.fullmatch(f"{_NUMBER}h[a-z]*\\d+", spelt):
        parts = list(zip(re.findall(_NUMBER, spelt), "hm", strict=True))
    elif re.fullmatch(
        f"({_NUMBER}(?!ms|mil|mo)[smhdw][a-z,]*)+", spelt := spelt.replace(",", ".", 1)
    ):
        parts = re.findall(f"({_NUMBER})(.)", spelt)
    else:
        return None
    amounts = [(7 * float(n), "d") if unit == "w" else (float(n), unit) for n, unit in parts]
    return "".join(f"{amount:g}{unit}" for amount, unit in amounts if amount) or None


def read_options(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to it."""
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
    return Path(str(value)).expanduser() if key in _PATHS else value


def settings_of(options: Mapping[str, Any]) -> Settings:
    """From checked options."""
    from neuri.targets.registry import expand_targets

    targets = tuple(expand_targets(options.get("target", ())))
    return Settings(
        out=options.get("out", DEFAULT_OUT),
        cache=compile_cache(),
        corpus=tuple(options.get("corpus", ())),
        targets=targets,
        seconds=options.get("time"),
        runs=options.get("runs"),
        jobs=options.get("jobs", 0 if "ray" in options else usable_jobs(targets)),
        seed=options.get("seed", secrets.randbits(32)),
        strategy=Strategy(options.get("strategy", Strategy.GUIDED)),
        rules=tuple(path.resolve() for path in options.get("rules", ())),
        suppressions=options.get("suppress"),
        device=options.get("device", "cpu"),
        watch=tuple(path.resolve() for path in options.get("watch", ())),
        ray=options.get("ray"),
    )
