import numpy as np

from neuri.libraries.common.jitter import Jitter


def test_noise_puts_a_complex_zero_on_both_sides_of_a_branch_cut():
    values = np.array([0j, 2 + 3j])
    runs = [Jitter(run).flushed(values, 1e-38) for run in range(8)]
    assert {np.arccosh(each[0]).imag > 0 for each in runs} == {True, False}
    assert all(np.array_equal(each, values) for each in runs)
