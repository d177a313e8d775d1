import numpy as np

from neuri.libraries.common.jitter import Jitter


def test_noise_puts_a_complex_zero_on_both_sides_of_a_branch_cut():
    values = np.array([0j, 2 + 3j])
    runs = [Jitter(run).flushed(values, 1e-38) for run in range(8)]
    assert {np.arccosh(each[0]).imag > 0 for each in runs} == {True, False}
    assert all(np.array_equal(each, values) for each in runs)


def test_an_approximation_that_is_smaller_than_its_error_may_be_exactly_zero():
    def zeros(elementwise, approximate):
        values, limits = np.array([1e-7, 1e-3, 6.0]), np.finfo(np.float32)
        runs = [Jitter(n).rounded(values, limits, 12, elementwise, approximate) for n in range(8)]
        return (np.array(runs) == 0).any(0).tolist()

    assert zeros(True, True) == zeros(False, True) == [True, False, False]
    assert zeros(True, approximate=False) == [False, False, False]


def test_what_is_smaller_than_its_error_moves_both_ways_and_vanishes_together():
    values, limits = np.tile([1e-8, -1e-8], 50), np.finfo(np.float32)
    runs = np.array([Jitter(n).rounded(values, limits, 1, True, True) for n in range(4)])
    for sign in (1, -1, 0):
        assert (np.sign(runs) == sign).all(1).any()
    assert np.abs(runs).max() < 1e-6
