"""Columns of keys in a list, and large numbers of keys."""

import signal
import tracemalloc

import numpy as np
import pytest

from fitline import detrend, fit_ewm, fit_groups, fit_rolling
from fitline._input import keys
from fitline._kernel.keys import factorize_items, factorize_objects
from oracle import are_fields_identical
from samples import make_noisy_line


def test_a_list_of_columns_acts_as_the_tuple():
    pd = pytest.importorskip("pandas")
    x, y = make_noisy_line(24)
    by = [pd.Series(np.arange(24) % 2), pd.Series(list("aabbcc" * 4))]
    for columns in (by, [by[0].to_numpy(), by[1]]):
        actual_keys, fits = fit_groups(x, y, columns)
        np.testing.assert_equal(actual_keys, ([0, 0, 0, 1, 1, 1], list("abcabc")))
        assert are_fields_identical(fits, fit_groups(x, y, tuple(by))[1])
    for call in (
        lambda by: detrend(x, y, by=by),
        lambda by: fit_rolling(x, y, 3, by=by).slope,
        lambda by: fit_ewm(x, y, 3, by=by).slope,
    ):
        np.testing.assert_array_equal(call(by), call(tuple(by)))


def test_a_list_of_tuples_is_one_column():
    actual, _ = fit_groups([0, 1], [0, 1], [(1, "a"), (1, "a")])
    assert actual.tolist() == [(1, "a")]


def test_pairs_of_codes_that_overflow_32_bits():
    first = np.random.default_rng(0).permutation(70_000)
    groups = keys.find_groups([first, -first])
    np.testing.assert_array_equal(groups.keys, [np.arange(70_000), -np.arange(70_000)])
    np.testing.assert_array_equal(groups.compute_ranks(), first)


@pytest.mark.parametrize("dtype", [np.int64, float, str, object])
def test_sorting_in_buckets(dtype, monkeypatch):
    monkeypatch.setattr(keys, "_SORT_BLOCK_SIZE", 8)
    values = np.random.default_rng(0).integers(0, 2000, 3000).astype(dtype)
    groups = keys.find_groups([values])
    distinct, ranks = np.unique(values, return_inverse=True)
    np.testing.assert_array_equal(groups.keys[0], distinct)
    np.testing.assert_array_equal(groups.compute_ranks(), ranks)


@pytest.mark.parametrize("count", [2**21 + 100, 2**22 * 2 // 3 + 100])
def test_the_table_of_keys_takes_under_130_bytes_a_key(count):
    """The second count is just past a doubling, which is the worst case."""
    items = np.arange(count).view(np.uint8).reshape(count, 8)
    tracemalloc.start()
    try:
        codes, rows = factorize_items(items)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 130 * count
    assert np.array_equal(codes, np.arange(count))
    assert np.array_equal(rows, codes)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("objects", [False, True])
def test_signals_are_handled_while_keys_are_hashed(objects):
    """A loop with no signal check would run the handler once, at its end."""
    values, handled = np.arange(2_000_000), []
    items = values.tolist() if objects else values.view(np.uint8).reshape(-1, 8)
    previous = signal.signal(signal.SIGVTALRM, lambda *_: handled.append(True))
    signal.setitimer(signal.ITIMER_VIRTUAL, 1e-4, 1e-4)
    try:
        factorize_objects(items, None) if objects else factorize_items(items)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert len(handled) > 3


@pytest.mark.parametrize("max_count", [0, 1000])
def test_arrow_strings_with_a_common_prefix_sort_by_either_method(max_count, monkeypatch):
    pa = pytest.importorskip("pyarrow")
    monkeypatch.setattr("fitline._input.adapters.arrow_keys._MAX_RANKED_KEYS", max_count)
    names = [f"a long name that many stations share, {end}" for end in "zéa€z"]
    groups = keys.find_groups([pa.array([None, *names])])
    assert groups.keys[0].tolist() == [*sorted(set(names)), None]
    assert groups.compute_ranks().tolist() == [4, 1, 2, 0, 3, 1]
