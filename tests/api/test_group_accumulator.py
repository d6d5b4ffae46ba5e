"""GroupAccumulator gives what fit_groups gives for all rows so far, for any chunking."""

import copy
import datetime
import enum
import itertools
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from fitline import Accumulator, GroupAccumulator, SmallSampleWarning, fit_groups
from oracle import ExactFit, are_fields_identical
from samples import DAYS, SLOPE, WIDE, WIDE_SLOPE, X, Y, make_noisy_line

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
KEYS = np.array([0, 1, 0, 1, 0, 1])


def create_accumulator(x, y, by, weights=None, **options):
    accumulator = GroupAccumulator(**options)
    accumulator.update(x, y, by, weights=weights)
    return accumulator


def pickle_roundtrip(accumulator):
    return pickle.loads(pickle.dumps(accumulator))


MIDNIGHT = datetime.datetime(2024, 1, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([3, 1], np.int8), np.array([1, 2**40])),
        (np.array([2**63 + 1, 1], np.uint64), np.array([-1, 1])),
        (np.array([2**53 + 1, 1]), np.array([2.0**53, 1.0])),
        ([2, None], [None, None]),
        ([None, None], ["b", "a"]),
        (np.array([np.nan, np.nan]), ["b", None]),
        (np.array([0.0, np.nan]), np.array([-0.0, np.nan])),
        (np.array(["b", "a"]), ["a", "a longer one"]),
        (np.array([True, False]), [True, None]),
        (list(DAYS[:2]), list(DAYS[1:3].astype("M8[ns]"))),
        ([MIDNIGHT, None], [None, None]),
        ([(1, "a"), (1, None)], [(0, "z"), (1, "a")]),
        ([Decimal("1.5"), Decimal(2)], [Decimal("1.50"), Decimal(0)]),
    ],
)
def test_keys_of_chunks_join_as_in_one_column(first, second):
    x, y = make_noisy_line(12)
    items = [part.tolist() if isinstance(part, np.ndarray) else part for part in (first, second)]
    expected_keys, expected = fit_groups(x, y, (items[0] + items[1]) * 3)
    for transform in (lambda accumulator: accumulator, pickle_roundtrip):
        accumulator = GroupAccumulator()
        for start, keys in zip(range(0, 12, 2), [first, second] * 3, strict=True):
            accumulator.update(x[start : start + 2], y[start : start + 2], keys)
            accumulator = transform(accumulator)
        keys, fits = accumulator.fit()
        np.testing.assert_equal(keys.tolist(), expected_keys.tolist())
        np.testing.assert_allclose(fits.slope, expected.slope, rtol=1e-15)


def test_several_columns_of_keys_and_of_y():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=200), rng.normal(size=(200, 3))
    by = rng.integers(0, 3, 200), rng.choice(["a", "b"], 200)
    accumulator = GroupAccumulator()
    for rows in np.array_split(np.arange(200), 7):
        accumulator.update(x[rows], y[rows], [column[rows] for column in by])
    (keys, fits), (expected_keys, expected) = (
        pickle_roundtrip(accumulator).fit(),
        fit_groups(x, y, by),
    )
    np.testing.assert_equal(keys, expected_keys)
    np.testing.assert_allclose(fits.predict(2.0), expected.predict(2.0), rtol=1e-15)
    accumulator.drop((0, "a"))
    accumulator.drop([(1, "b"), (7, "c")])
    accumulator.drop(([2], ["a"]))
    accumulator.drop([])
    assert [column.tolist() for column in accumulator.fit()[0]] == [[0, 1, 2], ["b", "a", "b"]]


def test_single_points_after_a_drop():
    accumulator = GroupAccumulator(x_unit="ns", nan_policy="omit")
    accumulator.update(DAYS[0], 99.0, "a")
    accumulator.update(DAYS[0], 99.0, None)
    accumulator.drop("a")
    for x, y in [*zip(WIDE.view("M8[ns]"), Y, strict=True), (DAYS[0], None)]:
        accumulator.update(x, y, "a")
    accumulator.drop(None)
    keys, fits = accumulator.fit()
    assert (keys.tolist(), fits.slope.tolist()) == (["a"], [WIDE_SLOPE])
    assert repr(accumulator) == "<GroupAccumulator of 6 points in 1 group>"


def test_with_no_rows_there_are_no_groups():
    emptied = create_accumulator(X, Y, KEYS)
    emptied.drop([0, 1])
    for accumulator in (GroupAccumulator(), create_accumulator([], [], []), emptied):
        keys, fits = pickle_roundtrip(accumulator).fit()
        assert keys.shape == fits.shape == (0,)
        accumulator.update(X, Y, [7] * 6)
        assert accumulator.fit()[1].slope.tolist() == [SLOPE]


def test_a_group_of_one_point_warns_in_fit():
    with pytest.warns(SmallSampleWarning, match="1 of 2 fits"):
        create_accumulator(X, Y, [0, 0, 0, 0, 0, 1]).fit()


def test_the_caller_may_reuse_its_arrays():
    x, y, by, weights = X.copy(), Y.copy(), KEYS.copy(), np.ones(6)
    accumulator = create_accumulator(x, y, by, weights)
    x[:] = y[:] = by[:] = weights[:] = 5
    accumulator.fit()[0][:] = 9
    keys, fits = accumulator.fit()
    assert keys.tolist() == [0, 1]
    assert are_fields_identical(fits, fit_groups(X, Y, KEYS)[1])


class Colour(enum.Enum):
    RED = 1


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        (lambda a: a.update(1.0, np.nan, 0), ValueError, "contains nan"),
        (lambda a: a.update(X, Y, KEYS, weights=-X), ValueError, "negative"),
        (lambda a: a.update(X, Y, KEYS[:3]), ValueError, "by has length 3"),
        (lambda a: a.update(X, Y, "name"), ValueError, "1-D column"),
        (lambda a: a.update(X, Y, list("ababab")), TypeError, "held numbers, and now holds text"),
        (lambda a: a.update(X, Y, DAYS), TypeError, "now holds dates"),
        (lambda a: a.update(X, Y, [1, "a"] * 3), TypeError, "cannot be sorted"),
        (lambda a: a.update(1, 2, Colour.RED), TypeError, "cannot be sorted"),
        (lambda a: a.update(X, Y, (KEYS, KEYS)), ValueError, "was 1, and now is 2"),
        (lambda a: a.update(X, np.ones((6, 2)), KEYS), ValueError, "shape"),
        (lambda a: a.update(None, Y, KEYS), TypeError, "x cannot be None"),
        (lambda a: a.update(X, Y, KEYS, on=X), TypeError, "only with a halflife"),
        (lambda a: a.drop(["a"]), TypeError, "now holds text"),
        (lambda a: a.merge(GroupAccumulator()), ValueError, "differ in nan_policy"),
        (
            lambda a: a.merge(create_accumulator(X, Y, DAYS, nan_policy="raise")),
            TypeError,
            "now holds dates",
        ),
        (lambda a: a.merge(Accumulator()), TypeError, "Only a GroupAccumulator"),
    ],
)
def test_a_rejected_call_raises_immediately_and_changes_nothing(change, error, text):
    accumulator = create_accumulator(X, Y, KEYS, nan_policy="raise")
    before = pickle.dumps(accumulator)
    with pytest.raises(error, match=text):
        change(accumulator)
    assert pickle.dumps(accumulator) == before


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ([(1, "a"), (2, "a")], [(3, 5), (1, 5)], "held text, and now holds numbers"),
        (np.array(["3000-01-01"] * 2, "M8[D]"), DAYS[:2].astype("M8[ns]"), "overflow"),
        (DAYS[:2].astype("M8[ns]"), np.array(["3000-01-01"] * 2, "M8[D]"), "overflow"),
    ],
)
def test_unsortable_keys_are_rejected_by_update(first, second, text):
    accumulator = create_accumulator(X[:2], Y[:2], first)
    with pytest.raises((TypeError, ValueError), match=text):
        accumulator.update(X[:2], Y[:2], second)
    assert accumulator.fit()[1].nobs.sum() == 2


def test_labels_are_checked():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": X, "a": Y, "b": -Y, "c": Y, "key": KEYS})
    accumulator = create_accumulator(frame.x, frame[["a", "b"]], frame.key)
    for other in (accumulator, pickle_roundtrip(accumulator)):
        for names in (["b", "a"], ["b", "c"]):
            with pytest.raises(ValueError, match="labels"):
                other.update(frame.x, frame[names], frame.key)
    with pytest.raises(ValueError, match="labels"):
        accumulator.update(frame.x, frame[["a", "b"]], frame.key[::-1])
    assert accumulator.fit()[1].nobs.tolist() == [[3, 3], [3, 3]]


def test_times_that_differ_only_in_nanoseconds_are_not_joined():
    pl = pytest.importorskip("polars")
    with pytest.raises(ValueError, match="nanoseconds"):
        create_accumulator(X, Y, pl.Series(KEYS).cast(pl.Time))


def test_a_pickle_names_no_other_library():
    pd = pytest.importorskip("pandas")
    timestamps = pd.to_datetime(KEYS, unit="D", utc=True)
    by = pd.DataFrame({"a": pd.Categorical(list("ababab")), "b": timestamps, "c": pd.array(KEYS)})
    saved = pickle.dumps(create_accumulator(pd.Series(X), pd.DataFrame({"y": Y}), by))
    assert b"pandas" not in saved
    assert b"numpy" not in saved


def test_shared_between_threads():
    x, y = make_noisy_line(16_000)
    by, accumulator = np.arange(len(x)) % 5, GroupAccumulator()

    def add_rows(rows):
        for part in np.array_split(rows, 20):
            accumulator.update(x[part[:50]], y[part[:50]], by[part[:50]])
            accumulator.merge(create_accumulator(x[part[50:]], y[part[50:]], by[part[50:]]))
            accumulator.update(0.0, 0.0, 99)
            accumulator.drop(99)
            accumulator.fit()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add_rows, np.split(np.arange(len(x)), 4)))
    finally:
        sys.setswitchinterval(interval)
    keys, fits = accumulator.fit()
    assert fits.nobs.tolist() == [3200] * 5
    for key in keys:
        ExactFit(x[by == key], y[by == key]).check(fits, key)


@pytest.mark.parametrize("interrupts", [True, False], ids=["raises", "updates"])
def test_update_is_atomic_under_signal_handlers(interrupts):
    """A profile function simulates a signal handler, as it runs inside the update."""
    start = create_accumulator(X, Y, KEYS)
    for calls in itertools.count():
        accumulator, count = copy.deepcopy(start), itertools.count()

        def handler(frame, event, argument, accumulator=accumulator, count=count, calls=calls):
            if event == "call" and next(count) == calls:
                if interrupts:
                    raise KeyboardInterrupt
                accumulator.update(1.0, 2.0, 5)

        try:
            sys.setprofile(handler)
            accumulator.update(X, Y, KEYS + 1)
        except KeyboardInterrupt:
            assert pickle.dumps(accumulator) == pickle.dumps(start)
            continue
        finally:
            sys.setprofile(None)
        handled = next(count) > calls
        assert accumulator.fit()[1].nobs.sum() == 12 + handled
        if not handled:
            break
    assert calls > 20


@pytest.mark.parametrize("halflife", [None, 5])
def test_update_and_fit_group_do_not_copy_other_keys(halflife):
    zeros = np.zeros(50_000)
    accumulator = create_accumulator(zeros, zeros, np.arange(50_000), halflife=halflife)
    tracemalloc.start()
    try:
        for key in range(5):
            accumulator.update(X, Y, [key] * 6)
            accumulator.update(1.0, 2.0, key)
            assert accumulator.fit_group(key).nobs == 8
            accumulator.drop(key)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200_000  # The slots take 8 MB, and a list of the keys 400 KB.


def test_memory_is_independent_of_the_row_count():
    x, y = make_noisy_line(2000)
    by, accumulator = np.arange(2000) % 500, GroupAccumulator()
    tracemalloc.start()
    try:
        for _ in range(200):
            accumulator.update(x, y, by)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 << 20  # The rows take 9.6 MB.
