"""The extents at which compilers and kernels change their loops."""

from random import Random

MOST_ELEMENTS = 100_000  # Of all a graph's tensors. Comparing more costs as much as the compile.

# Each with its weight. An extent is drawn just below, on or just above one.
_THRESHOLDS = {
    8: 2,  # A vector of float32 in AVX2. Inductor unrolls shorter reductions.
    16: 5,  # A vector in AVX-512, or of 16-bit floats. Transposed operands go in such tiles.
    24: 2,  # A block of a matrix product. Inductor unrolls windows of up to 25 elements.
    32: 5,  # A vector of bytes, and the usual width of a packed weight.
    48: 2,
    64: 4,
    96: 1,
    128: 2,
    256: 1.5,  # Beyond it, a count or an index no longer fits a byte or a bfloat16.
    512: 1,  # The least work that Inductor gives a thread.
    1024: 1,  # Longer variances go by Welford's method.
    2048: 0.5,  # Beyond it, a count no longer fits a float16.
    4096: 1.5,  # Longer sums and variances go in chunks.
    8192: 0.7,
    32768: 0.7,  # PyTorch's own kernels start threads.
}
_OFFSETS = (-1, 0, 0, 0, 1, 1, 3, 5)
LEAST = min(_THRESHOLDS) + max(_OFFSETS)


def near_a_threshold(random: Random, most: int) -> int:
    """At most `most`, if that is `LEAST` or more."""
    fitting = [each for each in _THRESHOLDS if each + max(_OFFSETS) <= max(most, LEAST)]
    [threshold] = random.choices(fitting, [_THRESHOLDS[each] for each in fitting])
    return threshold + random.choice(_OFFSETS)
