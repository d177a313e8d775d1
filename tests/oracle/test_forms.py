import numpy as np
import pytest

from neuri.oracle.compare import differences
from neuri.oracle.forms import form_of
from neuri.stages.observation import Observation, Place, Role, Value


@pytest.mark.parametrize(
    ("right", "wrong", "is_conjugate"),
    [([1 + 2j, 3j], [1 - 2j, -3j], True), ([2**30 + 1, 2**30 + 5], [2**30, 2**30], False)],
)
def test_only_complex_values_can_be_the_conjugate(right, wrong, is_conjugate):
    expected, actual = (
        Observation({Place(0, Role.OUTPUT, 0): Value(str(each.dtype), each)})
        for each in map(np.array, (right, wrong))
    )
    [difference] = differences(expected, actual, dtypes=True)
    assert ("conjugate" in form_of(difference, expected, actual)) == is_conjugate
