"""The keys of a GroupAccumulator: names, category order, scalar keys and `fit_group`."""

import dataclasses
import datetime
import itertools
import pickle
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fitline import GroupAccumulator, SmallSampleWarning, fit_groups
from samples import DAYS, SLOPE, X, Y

pytestmark = pytest.mark.single_variant


def create_accumulator(x, y, by, **options):
    accumulator = GroupAccumulator(**options)
    accumulator.update(x, y, by)
    return accumulator


def pickle_roundtrip(accumulator):
    return pickle.loads(pickle.dumps(accumulator))


@pytest.mark.parametrize(
    ("library", "constructor"),
    [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")],
)
def test_swapped_key_columns_are_rejected(library, constructor):
    create_table = getattr(pytest.importorskip(library), constructor)
    keys = create_table({"store": [1, 2], "item": [2, 1]})
    swapped = create_table({"item": [2, 1], "store": [1, 2]})
    accumulator = pickle_roundtrip(create_accumulator([0, 0], [0, 1], keys))
    calls = [
        lambda: accumulator.update([1, 1], [1, 0], swapped),
        lambda: accumulator.merge(create_accumulator([1, 1], [1, 0], swapped)),
        lambda: accumulator.drop(swapped),
    ]
    if library != "pyarrow":  # Its columns have no names of their own.
        calls.append(lambda: accumulator.update([1, 1], [1, 0], (keys["item"], keys["store"])))
    for call in calls:
        with pytest.raises(ValueError, match="was named 'store', and now is named 'item'"):
            call()
    accumulator.update([1, 1], [1, 0], ([1, 2], [2, 1]))
    assert accumulator.fit()[1].slope.tolist() == [1, -1]


def test_periods_of_another_frequency_are_rejected():
    pd = pytest.importorskip("pandas")
    month, day = pd.Period("2024-01", "M"), pd.Period("2024-01-01", "D")
    accumulator = create_accumulator(X, Y, pd.PeriodIndex([month] * 6))
    for target in (accumulator, pickle_roundtrip(accumulator)):
        for point in [(1.0, 2.0, day), ([1.0], [2.0], pd.PeriodIndex([day]))]:
            with pytest.raises(TypeError, match="cannot be sorted"):
                target.update(*point)
        keys, fits = pickle_roundtrip(target).fit()
        assert (keys.tolist(), fits.slope.tolist()) == ([month], [SLOPE])


def test_keys_that_cannot_be_pickled_are_rejected():
    class LocalText(str):
        __slots__ = ()

    accumulator = create_accumulator(X, Y, ["a"] * 6)
    with pytest.raises(TypeError, match="cannot be pickled"):
        accumulator.update(1.0, 2.0, LocalText("b"))
    assert pickle_roundtrip(accumulator).fit()[0].tolist() == ["a"]


def create_ordered_keys(library, keys, categories):
    module = pytest.importorskip(library)
    if library == "pandas":
        return module.Series(module.Categorical(keys, categories, ordered=True))
    if library == "polars":
        return module.Series(keys, dtype=module.Enum(categories))
    indices = module.array([key and categories.index(key) for key in keys], module.int8())
    return module.DictionaryArray.from_arrays(indices, categories, ordered=True)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_ordered_categories_keep_their_order(library):
    categories = ["low", "mid", "high"]
    accumulator = GroupAccumulator()
    for slope, key in [(3, "high"), (4, None), (1, "low")]:
        accumulator.update([0, 1], [0, slope], create_ordered_keys(library, [key] * 2, categories))
    accumulator = pickle_roundtrip(accumulator)
    accumulator.update(0, 0, "mid")
    accumulator.update(1, 2, "mid")
    with pytest.raises(ValueError, match="differ in their order"):
        accumulator.update([0], [0], create_ordered_keys(library, ["low"], categories[::-1]))
    keys, fits = accumulator.fit()
    assert (keys.tolist(), fits.slope.tolist()) == ([*categories, None], [1, 2, 3, 4])


@pytest.mark.parametrize(
    "keys",
    [
        ["a", "b", None],
        [-2, -1, 2**63],  # The first two have equal hashes.
        [0.5, 1, np.nan],
        [np.str_("a"), "b", "b\0"],
        list(DAYS[:3]),
        [datetime.date(2024, 1, day) for day in (1, 2, 3)],
        [datetime.timedelta(hours) for hours in (1, 2, 3)],
    ],
    ids=str,
)
def test_scalar_keys_group_as_a_column_does(keys):
    x, y, by = np.repeat(X, 3), np.outer(Y, [1, 2, 3]).ravel(), keys * 6
    accumulator = GroupAccumulator()
    for point in zip(x, y, by, strict=True):
        accumulator.update(*point)
    (actual_keys, fits), (expected_keys, expected) = accumulator.fit(), fit_groups(x, y, by)
    np.testing.assert_equal(actual_keys.tolist(), expected_keys.tolist())
    assert fits.slope.tolist() == expected.slope.tolist()
    assert [accumulator.fit_group(key).slope for key in keys] == expected.slope.tolist()
    accumulator.drop(keys[1])
    assert accumulator.fit_group(keys[0]).slope == SLOPE
    with pytest.raises(KeyError):
        accumulator.fit_group(keys[1])


@pytest.mark.parametrize("options", [{}, {"halflife": 3}, {"halflife": 3, "through_origin": True}])
@pytest.mark.parametrize("y", [Y, np.c_[Y, Y**2]])
def test_fit_group_has_the_fields_of_fit(y, options):
    accumulator = create_accumulator(X, y, ([1, 0] * 3, ["a"] * 6), **options)
    expected = accumulator.fit()[1][1]
    actual = accumulator.fit_group((1, "a"))
    np.testing.assert_equal(actual.to_dict(), expected.to_dict())
    np.testing.assert_equal(pickle_roundtrip(actual).predict(2.5), expected.predict(2.5))
    for key in [(1, "b"), ("a", 1), 1, (1, "a", 0)]:
        with pytest.raises(KeyError):
            accumulator.fit_group(key)


def test_only_a_group_with_too_few_valid_points_warns():
    accumulator = create_accumulator([0, 1, 0], [0, 1, np.nan], ["a", "a", "b"])
    assert accumulator.fit()[1].nobs.tolist() == [2, 0]
    accumulator.update(0, 1, "b")
    with pytest.warns(SmallSampleWarning):
        assert np.isnan(accumulator.fit_group("b").slope)


def test_zoned_and_naive_keys_do_not_mix():
    pd = pytest.importorskip("pandas")
    zoned = pd.Series(pd.to_datetime(["2024-01-01 09:00"] * 6)).dt.tz_localize("Asia/Tokyo")
    accumulator = pickle_roundtrip(create_accumulator(X, Y, zoned))
    with pytest.raises(ValueError, match="time zone"):
        accumulator.update(1, 2, datetime.datetime(2024, 1, 1))
    key = datetime.datetime(2024, 1, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert accumulator.fit_group(key).slope == SLOPE


def test_deeply_nested_keys_are_rejected():
    key = (0,)
    for _ in range(20):
        key = (key, key)
    with pytest.raises(ValueError, match="nested more than"):
        fit_groups([0], [0], [key])


@dataclasses.dataclass(frozen=True, order=True)
class CollidingKey:
    """A key whose hash and comparison run Python code."""

    number: int

    def __hash__(self):
        return 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_drop_and_an_update_inside_a_key_comparison():
    """The profile function acts as a signal handler, at each Python call of an update in turn."""
    first, second, third = map(CollidingKey, range(3))
    for call_index in itertools.count():
        accumulator, counter = create_accumulator(X[:2], Y[:2], [first, second]), itertools.count()
        accumulator.fit()

        def handle(frame, event, argument, target=accumulator, calls=counter, index=call_index):
            if event == "call" and next(calls) == index:
                target.drop(first)
                target.update(np.zeros(30), np.zeros(30), [third] * 30)

        sys.setprofile(handle)
        try:
            accumulator.update(np.zeros(60), np.zeros(60), [first, third] * 30)
        finally:
            sys.setprofile(None)
        if next(counter) <= call_index:
            break
        keys, fits = accumulator.fit()
        assert (keys.tolist(), fits.nobs.tolist()) == ([first, second, third], [30, 1, 60])
    assert call_index > 20
