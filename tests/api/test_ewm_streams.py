"""With a half-life, an accumulator gives the last row of fit_ewm."""

import pickle
import tracemalloc

import numpy as np
import pytest

from fitline import Accumulator, GroupAccumulator, fit_ewm
from fitline._result.fields import EXPONENTIAL
from oracle import check_ewm
from samples import DAYS, WIDE, X, Y, make_noisy_line


def pickle_roundtrip(accumulator):
    return pickle.loads(pickle.dumps(accumulator))


def assert_same_fields(actual, expected):
    assert list(actual.to_dict()) == list(expected.to_dict())
    for name in EXPONENTIAL:
        left, right = getattr(actual, name), getattr(expected, name)
        np.testing.assert_allclose(left, right, rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("seed", range(8))
def test_groups_against_the_oracle_over_random_chunks(seed):
    rng = np.random.default_rng(seed)
    x, y = make_noisy_line(150, seed)
    y[rng.random(150) < 0.1] = np.nan
    by, weights = rng.integers(0, 3, 150), rng.uniform(0, 3, 150).round() * 1e-290 ** (seed % 2)
    on = [None, np.cumsum(rng.integers(0, 9, 150)) + 2**60][seed // 4]
    halflife = [0.07, 1, 7.3, 1e6][seed % 4]
    options = {"halflife": halflife, "nan_policy": "omit", "through_origin": seed == 2}
    accumulator = GroupAccumulator(**options)
    chunks = np.split(np.arange(150), np.sort(rng.integers(0, 150, 12)))
    for rows in chunks if on is None else chunks[::-1]:  # Times may come in any order.
        other = (
            GroupAccumulator(**options) if on is not None and rng.random() < 0.5 else accumulator
        )
        times = None if on is None else on[rows]
        other.update(x[rows], y[rows], by[rows], weights=weights[rows], on=times)
        if other is not accumulator:
            accumulator.merge(other)
        if rng.random() < 0.3:
            accumulator = pickle_roundtrip(accumulator)
    keys, fits = accumulator.fit()
    for key in keys:
        rows = np.flatnonzero(by == key)
        times = np.arange(len(rows)) if on is None else on[rows]
        ages = (times[-1] - times).tolist()
        check_ewm(fits, key, x[rows], y[rows], ages, halflife, weights[rows], seed == 2)
        assert fits.nobs[key] == np.count_nonzero(weights[rows][~np.isnan(y[rows])])


STAMPS = np.datetime64("2024-01-01T00", "h") + np.cumsum(np.arange(40) % 7) * np.timedelta64(
    50, "h"
)


@pytest.mark.parametrize(
    ("halflife", "x", "on", "options"),
    [
        (5, np.arange(40) ** 1.5, None, {}),
        (5, np.arange(40) ** 1.5, None, {"through_origin": True}),
        (2.5, np.arange(40) + WIDE[0], np.arange(40) // 3 * 0.7 - 4, {}),
        ("1M", STAMPS, None, {"x_unit": "D"}),
        ("10D", np.sin(np.arange(40)), STAMPS, {}),
        (5, STAMPS, None, {"x_unit": "Y"}),
    ],
)
@pytest.mark.parametrize("shape", [(40,), (40, 2)])
def test_each_fit_is_the_last_row_of_fit_ewm(halflife, x, on, options, shape):
    y = np.random.default_rng(0).normal(size=shape)
    y[[5, 19]] = np.nan
    options = options | {"nan_policy": "omit"}
    expected = fit_ewm(x, y, halflife, on=on, **options)
    accumulator = Accumulator(halflife=halflife, **options)
    for rows in np.split(np.arange(40), [1, 3, 4, 20, 20, 33]):
        accumulator.update(x[rows], y[rows], on=None if on is None else on[rows])
        if len(rows):
            assert_same_fields(pickle_roundtrip(accumulator).fit(), expected[rows[-1]])
    np.testing.assert_allclose(accumulator.fit().predict(x[-1]), expected.fitted[-1], rtol=1e-11)


def test_points_frames_and_other_axes():
    y = np.random.default_rng(0).normal(size=(6, 2, 3))
    points, frames, rows = (Accumulator(halflife="2D") for _ in range(3))
    for step, day in enumerate(DAYS):
        points.update(X[step], y[step, 0, 0], on=day.item() if step % 2 else day)
        frames.update(X[step], y[step], axis=(), on=day)
    rows.update(X, np.moveaxis(y, 0, -1), axis=-1, on=DAYS)
    expected = fit_ewm(X, y, "2D", on=DAYS)
    assert_same_fields(points.fit(), expected[-1, 0, 0])
    assert_same_fields(frames.fit(), expected[-1])
    assert_same_fields(rows.fit(), expected[-1])
    assert repr(frames) == "<Accumulator of 36 points, shape (2, 3)>"


def test_groups_have_the_fields_of_their_last_rows():
    x, y = make_noisy_line(60)
    by, accumulator = np.arange(60) % 3, GroupAccumulator(halflife=4, nan_policy="propagate")
    y[30] = np.nan
    accumulator.update(x, y, by)
    assert_same_fields(accumulator.fit()[1], fit_ewm(x, y, 4, by=by, nan_policy="propagate")[-3:])
    with pytest.raises(AttributeError, match="not inverse variances"):
        accumulator.fit()[1].stderr  # noqa: B018
    accumulator.drop(0)
    accumulator.update(X, Y, [0] * 6)
    assert_same_fields(accumulator.fit()[1][0], fit_ewm(X, Y, 4)[-1])


@pytest.mark.parametrize("in_rows", [True, False])
def test_rounding_does_not_accumulate_over_updates(in_rows):
    x = np.arange(600.0)
    y, accumulator = (x - 300) ** 2, Accumulator(halflife=700.3)
    for point in zip(x, y, strict=True):
        accumulator.update(*point, on=None if in_rows else point[0])
    weights = np.exp2(x.astype(np.longdouble) / 700.3)
    run = x - np.average(x, weights=weights)
    slope = (weights * run * y).sum() / (weights * run * run).sum()
    assert accumulator.fit().slope == pytest.approx(float(slope), rel=5e-15, abs=0)


def test_old_points_keep_their_line_through_any_number_of_missing_rows():
    accumulator = Accumulator(halflife=1, nan_policy="omit")
    accumulator.update(np.r_[X, np.zeros(3000)], np.r_[Y, np.full(3000, np.nan)])
    for _ in range(10):
        accumulator.update(np.zeros(3000), np.full(3000, np.nan))
    assert accumulator.fit().slope == pytest.approx(fit_ewm(X, Y, 1).slope[-1], rel=1e-13)
    assert accumulator.fit().nobs == 6
    accumulator.update([0, 1], [0, 2])
    assert (accumulator.fit().slope, accumulator.fit().nobs) == (2, 8)


@pytest.mark.filterwarnings("ignore::fitline.ConstantInputWarning")
@pytest.mark.parametrize("chunk", [30, 3000])
def test_a_constant_x_gives_the_slope_or_nan(chunk):
    """The rows in which x differed decay until their weights underflow."""
    x, y = make_noisy_line(3000)
    x[50:] = x[50]
    for end in (1000, 1900, 2100, 2160, 2190, 3000):
        accumulator = Accumulator(halflife=1)
        for start in range(0, end, chunk):
            rows = slice(start, min(start + chunk, end))
            accumulator.update(x[rows], y[rows])
            slope = accumulator.fit().slope
        # The later rows pin the line to their mean, and the early ones alone give it its slope.
        height = np.average(y[end - 200 : end], weights=2.0 ** np.arange(200))
        run, weights = x[:50] - x[50], 2.0 ** np.arange(50)
        expected = (weights * run) @ (y[:50] - height) / ((weights * run) @ run)
        assert slope == pytest.approx(expected, rel=1e-12) or (end > 2000 and np.isnan(slope))
    accumulator.update([1, 2], [5, 7])
    assert accumulator.fit().slope == pytest.approx(fit_ewm([*x, 1, 2], [*y, 5, 7], 1).slope[-1])


def test_too_few_points_are_nan_with_no_warning():
    accumulator = Accumulator(halflife=3)
    assert np.isnan(pickle_roundtrip(accumulator).fit().fitted)
    accumulator.update(1, 2)
    assert np.isnan(accumulator.fit().slope)
    assert pickle_roundtrip(GroupAccumulator(halflife=3)).fit()[1].fitted.shape == (0,)


def create_accumulator(halflife, on):
    accumulator = Accumulator(halflife=halflife)
    accumulator.update(X, Y, on=on)
    return accumulator


@pytest.mark.parametrize(
    ("halflife", "on", "change", "error", "text"),
    [
        (
            2,
            None,
            lambda a: a.merge(create_accumulator(2, None)),
            ValueError,
            "Ages in rows cannot merge",
        ),
        (2, None, lambda a: a.update(X, Y, on=X), TypeError, "by rows, and now are by numbers"),
        (2, X, lambda a: a.update(1.0, 2.0), TypeError, "now are by rows"),
        (2, X, lambda a: a.merge(create_accumulator(3, X)), ValueError, "differ in halflife"),
        (2, X, lambda a: a.merge(Accumulator()), ValueError, "differ in halflife"),
        (2, X, lambda a: a.update(X, Y, on=X[:2]), ValueError, "on has length 2"),
        (2, X, lambda a: a.update(1.0, 2.0, on=np.nan), ValueError, "missing or infinite"),
        (2, X, lambda a: a.update(X, Y, on=DAYS), TypeError, "must be a duration"),
        (2, X, lambda a: a.update(X, Y, on=X, weights=-X), ValueError, "negative"),
        (2, X, lambda a: a.update(X, Y, on=X, weights=np.inf), ValueError, "weights"),
        (2, None, lambda a: a.update(*np.ones((2, 3, 3)), axis=None), ValueError, "one axis"),
        ("2D", DAYS, lambda a: a.update(X, Y), TypeError, "needs dates or durations"),
        ("2D", DAYS, lambda a: a.update(X, Y, on=DAYS - DAYS[0]), TypeError, "durations in on"),
        (None, None, lambda a: a.update(1.0, 2.0, on=3), TypeError, "only with a halflife"),
    ],
)
def test_a_rejected_call_changes_nothing(halflife, on, change, error, text):
    accumulator = create_accumulator(halflife, on)
    before = pickle.dumps(accumulator)
    with pytest.raises(error, match=text):
        change(accumulator)
    assert pickle.dumps(accumulator) == before


def test_on_must_have_the_labels_of_the_data():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="labels"):
        Accumulator(halflife=2).update(pd.Series(X), pd.Series(Y), on=pd.Series(X)[::-1])


@pytest.mark.parametrize("chunk_size", [None, 1, 8])
@pytest.mark.parametrize("infinite_column", ["x", "y"])
def test_an_infinite_point_is_dropped_with_a_warning(infinite_column, chunk_size):
    columns = {"x": np.array([2.0, 7, 1, 8, 3, 5, 4, 6]), "y": np.array([3.0, 1, 4, 6, 5, 9, 2, 7])}
    columns[infinite_column][2] = np.inf
    rows = range(8) if chunk_size is None else np.split(np.arange(8), 8 // chunk_size)
    accumulator = Accumulator(halflife=1)
    with pytest.warns(RuntimeWarning, match="infinite"):
        for row in rows:
            accumulator.update(columns["x"][row], columns["y"][row])
    assert accumulator.fit().slope == pytest.approx(17522 / 13891, rel=1e-15)
    assert accumulator.fit().nobs == 7


def test_a_short_halflife_needs_no_more_memory_than_a_long_one():
    y, accumulator = np.random.default_rng(0).normal(size=(500, 400)), Accumulator(halflife=0.01)
    tracemalloc.start()
    try:
        accumulator.update(np.arange(500), y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes
    np.testing.assert_allclose(accumulator.fit().slope, y[-1] - y[-2], rtol=1e-13)


def test_buffered_frames_keep_their_order_among_larger_chunks():
    y, accumulator = np.random.default_rng(0).normal(size=(150, 5)), Accumulator(halflife=7.5)
    x = np.arange(150) ** 1.5
    for rows in np.split(np.arange(150), [1, 2, 40, *range(41, 150)]):
        accumulator.update(x[rows], y[rows])
    assert_same_fields(accumulator.fit(), fit_ewm(x, y, 7.5)[-1])


def test_a_tiny_spread_of_x_is_not_mistaken_for_a_constant():
    x, y = np.array([0] + [1e-199] * 9), np.array([1.5] * 4 + [-0.5] * 6)
    accumulator = Accumulator(halflife=6)
    for row, point in enumerate(zip(x, y, strict=True)):
        accumulator.update(*point)
        if row >= 4:
            check_ewm(accumulator.fit(), (), x, y, range(row, -1, -1), 6)
