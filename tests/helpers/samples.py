"""Small data sets that several test files use."""

import numpy as np

X = np.arange(6.0)
Y = np.array([3.0, 1, 4, 6, 5, 9])
SLOPE, INTERCEPT, RVALUE, STDERR = 44 / 35, 32 / 21, 0.8607068760795468, 0.37179469135129783
DAYS = np.arange("2024-03-01", "2024-03-07", dtype="datetime64[D]")
MONTHS = np.arange("2024-01", "2024-07", dtype="datetime64[M]")
WIDE = 1_700_000_000_000_000_000 + 100 * np.arange(6)  # more digits than a double holds
WIDE_SLOPE = 11 / 875


def replace_items(values, index, value):
    values = values.copy()
    values[index] = value
    return values


def make_noisy_line(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(10, 3, n)
    return x, 0.5 * x + rng.normal(size=n)


def make_layout_variants(array):
    """Yield copies that are reversed in memory, strided, byte-swapped, unaligned and F-ordered."""
    yield np.flip(np.flip(array).copy())
    yield np.repeat(array, 3, axis=-1)[..., ::3]
    yield array.astype(array.dtype.newbyteorder())
    yield np.repeat(array.astype(array.dtype.newbyteorder()), 2, axis=-1)[..., ::2]
    unaligned = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    yield unaligned
    yield np.asfortranarray(array)
