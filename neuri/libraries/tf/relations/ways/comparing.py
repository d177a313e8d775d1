"""How a relation's script compares its two sides, which are arrays."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def assert_same_type(actual: Any, expected: Any) -> None:
    assert actual.dtype == expected.dtype, f"{actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"{actual.shape}, not {expected.shape}"


def assert_close(actual: Any, expected: Any) -> None:
    """With the tolerances of TensorFlow's own `assertAllCloseAccordingToType`."""
    assert_same_type(actual, expected)
    if "float" not in expected.dtype.name and "complex" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = {"float16": 1e-3, "bfloat16": 1e-2}.get(expected.dtype.name, 1e-6)
        wide = complex if expected.dtype.kind == "c" else float
        np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), tolerance, tolerance)


def derivative_tolerance(expected: Any) -> float:
    return 1e-4 if expected.dtype == np.float64 else 1e-2


def assert_same_derivative(actual: Any, expected: Any) -> None:
    tolerance = derivative_tolerance(expected)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def in_new_process(function: Callable[[], Any], variables: Mapping[str, str]) -> Any:
    """Runs this script again with these variables, as far as this call, and gives its result."""
    if "RESULT_FILE" in os.environ:
        with open(os.environ["RESULT_FILE"], "wb") as stream:
            pickle.dump(function(), stream)
        sys.exit()
    with tempfile.NamedTemporaryFile() as file:
        environment = {**os.environ, **variables, "RESULT_FILE": file.name}
        subprocess.run([sys.executable, __file__], env=environment, check=True)
        return pickle.load(file)
