"""The range of each dtype, known without importing a library."""

import math
import sys

INTEGER_LIMITS: dict[str, tuple[int, int]] = {
    "bool": (0, 1),
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
}
_LARGEST = {
    "float8_e4m3fn": 448.0,
    "float8_e5m2": 57344.0,
    "float16": 65504.0,
    "bfloat16": (2 - 2**-7) * 2.0**127,
    "float32": (2 - 2**-23) * 2.0**127,
    "float64": sys.float_info.max,
}
_PART = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}

NAMES = (*INTEGER_LIMITS, *_LARGEST, *_PART)


def differentiable(dtype: str) -> bool:
    return dtype not in INTEGER_LIMITS


def limits(dtype: str) -> tuple[float, float]:
    """The least and the greatest finite value; of a complex dtype, of each part."""
    if dtype in INTEGER_LIMITS:
        return INTEGER_LIMITS[dtype]
    largest = _LARGEST[_PART.get(dtype, dtype)]
    return -largest, largest


def fit(value: complex, dtype: str) -> complex:
    """The nearest number that is an element of this dtype."""
    if dtype == "bool":
        return bool(value)
    if dtype in _PART:
        return complex(fit(value.real, _PART[dtype]), fit(value.imag, _PART[dtype]))
    real = value.real
    low, high = limits(dtype)
    if dtype in INTEGER_LIMITS:
        return 0 if math.isnan(real) else int(min(max(real, low), high))
    if math.isinf(real) and dtype != "float8_e4m3fn":  # That one has no infinity.
        return real
    return float(min(max(real, low), high))
