import copy
import itertools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fitline import Accumulator, GroupAccumulator, SmallSampleWarning, fit
from oracle import ExactFit, are_fields_identical
from samples import DAYS, MONTHS, SLOPE, WIDE, WIDE_SLOPE, X, Y, make_noisy_line

TOKYO = ZoneInfo("Asia/Tokyo")


def create_accumulator(x, y, weights=None, **options):
    accumulator = Accumulator(**options)
    accumulator.update(x, y, weights=weights)
    return accumulator


def test_single_points_with_a_fit_at_any_time():
    x, y = make_noisy_line(1000)
    accumulator = Accumulator()
    with pytest.warns(SmallSampleWarning):
        assert accumulator.fit().nobs == 0
    for i, point in enumerate(zip(x + 1e9, y.tolist(), strict=True), 1):
        accumulator.update(*point)
        if i in (3, 256, 257, 258, 1000):
            ExactFit(x[:i] + 1e9, y[:i]).check(accumulator.fit())


def test_single_points_of_every_kind():
    for x, unit, slope in [
        (WIDE.tolist(), None, WIDE_SLOPE),
        (DAYS.tolist(), "D", SLOPE),
        (DAYS, "D", SLOPE),
        (DAYS - DAYS[0], "D", SLOPE),
        ((DAYS - DAYS[0]).tolist(), "D", SLOPE),
        (WIDE.view("M8[ns]"), "ns", WIDE_SLOPE),
        (np.arange(6, dtype=np.int64).view("M8[2D]"), "2D", SLOPE),
        ([DAYS[0].item(), *DAYS[1:3], *DAYS[3:].astype("M8[ns]")], "D", SLOPE),
        (X.astype("f4"), None, SLOPE),
    ]:
        accumulator = Accumulator(x_unit=unit, nan_policy="omit")
        for point in [*zip(x, Y, strict=True), (x[0], None), (x[0], np.nan)]:
            accumulator.update(*point)
        assert accumulator.fit().slope == slope


def test_single_points_of_pandas():
    pd = pytest.importorskip("pandas")
    for times in (pd.to_datetime(WIDE, utc=True), pd.to_timedelta(WIDE)):
        accumulator = Accumulator(x_unit="ns", nan_policy="omit")
        for point in [(pd.NaT, 1.0), *zip(times, Y, strict=True), (times[0], pd.NA)]:
            accumulator.update(*point)
        assert accumulator.fit().slope == WIDE_SLOPE


@pytest.mark.parametrize("missing_point", [(np.nan, 1.0), (1, np.float32("nan"))])
def test_a_missing_single_point_follows_the_policy(missing_point):
    omitting, propagating = Accumulator(), Accumulator(nan_policy="propagate")
    for point in [missing_point, *zip(WIDE, Y, strict=True)]:
        omitting.update(*point)
        propagating.update(*point)
    assert omitting.fit().slope == WIDE_SLOPE
    assert np.isnan(propagating.fit().slope)


def test_points_without_weights_have_weight_one():
    accumulator = create_accumulator(X[:2], Y[:2], [1, 4])
    for x, y, w in zip(X[2:], Y[2:], [9, None, 4, 9], strict=True):
        accumulator.update(x, y, weights=w)
    assert accumulator.fit().slope == 828 / 517
    with pytest.raises(ValueError, match="Pass weights="):
        accumulator.fit().prediction_band(1)


def test_merging_in_any_order():
    x, y = make_noisy_line(40)
    x = x * 1e-3 + 1e9
    for order in itertools.permutations([slice(0, 1), slice(1, 9), slice(9, 40), None]):
        parts = [
            Accumulator() if rows is None else create_accumulator(x[rows], y[rows])
            for rows in order
        ]
        before = pickle.dumps(parts[1])
        for other in parts[1:]:
            parts[0].merge(other)
        ExactFit(x, y).check(parts[0].fit())
        assert pickle.dumps(parts[1]) == before
    parts[0].merge(parts[0])
    ExactFit(np.r_[x, x], np.r_[y, y]).check(parts[0].fit())


def test_one_running_fit_for_each_series():
    y = np.random.default_rng(0).normal(size=(3, 50, 7))
    accumulator = Accumulator()
    for rows in np.array_split(np.arange(50), 4):
        accumulator.update(rows, y[:, rows], axis=1)
    accumulator.merge(Accumulator())
    assert are_fields_identical(accumulator.fit(), fit(None, y, axis=1))


def test_dates_in_different_storage_units():
    timestamps = 1_700_000_000_123_456 + np.array([0, 1, 3, 4])
    accumulator = create_accumulator(timestamps.view("M8[us]")[:2], Y[:2], x_unit="s")
    accumulator.update(timestamps.view("M8[us]")[2:], Y[2:4])
    accumulator.update((timestamps[:2] * 1000 + 7).view("M8[ns]"), Y[4:])
    ticks = np.r_[timestamps * 1000, timestamps[:2] * 1000 + 7]
    ExactFit(ticks, Y, x_scale=Fraction(1, 10**9)).check(accumulator.fit())
    assert are_fields_identical(
        create_accumulator(MONTHS, Y, x_unit="D").fit(), fit(MONTHS, Y, x_unit="D")
    )


def test_a_frame_of_no_dimensions_and_a_masked_date():
    accumulator, days = Accumulator(x_unit="D"), np.arange(2).astype("M8[D]")
    accumulator.update(days[0], 1.0, axis=())
    accumulator.update(np.ma.masked, 7.0)
    accumulator.update(days[1], 3.0)
    assert (accumulator.fit().shape, accumulator.fit().slope) == ((), 2)


def test_size_does_not_grow():
    accumulator = create_accumulator(X, Y)
    size = len(pickle.dumps(accumulator))
    for i in range(5000):
        accumulator.update(i, 0.5)
    assert abs(len(pickle.dumps(accumulator)) - size) < 8  # the checksum's length varies


def test_shared_between_threads():
    x, y = make_noisy_line(16_000)
    accumulator = Accumulator()

    def add_rows(rows):
        for i in rows[:1000]:
            accumulator.update(x[i], y[i])
        for part in np.array_split(rows[1000:], 50):
            accumulator.update(x[part[:10]], y[part[:10]])
            accumulator.merge(create_accumulator(x[part[10:]], y[part[10:]]))
            accumulator.fit()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add_rows, np.split(np.arange(len(x)), 8)))
    finally:
        sys.setswitchinterval(interval)
    assert accumulator.fit().nobs == len(x)
    ExactFit(x, y).check(accumulator.fit())


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        (lambda a: a.update(1.0, np.nan), ValueError, "contains nan"),
        (lambda a: a.update(1.0, 2.0, weights=-1.0), ValueError, "negative"),
        (lambda a: a.update(1.0, 2.0, axis=1), ValueError, "axis"),
        (lambda a: a.update(X, Y[:3]), ValueError, "incompatible"),
        (lambda a: a.update(X, np.ones((6, 2))), ValueError, r"shape \(2,\).*shape \(\)"),
        (lambda a: a.update(DAYS, Y), TypeError, "x_unit"),
        (lambda a: a.update(None, Y), TypeError, "x cannot be None"),
        (lambda a: a.merge(Accumulator()), ValueError, "differ in nan_policy"),
        (
            lambda a: a.merge(create_accumulator(X, np.ones((6, 2)), nan_policy="raise")),
            ValueError,
            "shape",
        ),
        (lambda a: a.merge(fit(X, Y)), TypeError, "Only an Accumulator"),
    ],
)
def test_a_rejected_call_changes_nothing(change, error, text):
    accumulator = create_accumulator(X[:5], Y[:5], nan_policy="raise")
    accumulator.update(5.0, 9.0)
    before = pickle.dumps(accumulator)
    with pytest.raises(error, match=text):
        change(accumulator)
    assert pickle.dumps(accumulator) == before
    assert accumulator.fit().slope == SLOPE


def test_errors_that_depend_on_earlier_chunks():
    with pytest.raises(ValueError, match="shape"):
        create_accumulator(X, np.ones((6, 2))).update(1.0, 2.0)
    with pytest.raises(ValueError, match="dates and durations"):
        create_accumulator(DAYS, Y, x_unit="D").update(DAYS - DAYS[0], Y)
    accumulator = create_accumulator(DAYS[0], Y[0], x_unit="D")
    with pytest.raises(ValueError, match="dates and durations"):
        accumulator.update(DAYS[1] - DAYS[0], Y[1])
    accumulator.update(DAYS[1], Y[1])
    assert accumulator.fit().slope == -2


@pytest.mark.parametrize("chunk", [(np.array(1.0), 2.0), (range(6), Y)])
def test_update_is_atomic_under_interrupts(chunk):
    start = Accumulator()
    for i in range(256):
        start.update(i, i % 7)
    for calls in itertools.count():
        accumulator = copy.deepcopy(start)
        remaining_calls = iter(range(calls))

        def interrupt(frame, event, argument, remaining_calls=remaining_calls):
            if event == "call" and next(remaining_calls, None) is None:
                raise KeyboardInterrupt

        try:
            sys.setprofile(interrupt)
            accumulator.update(*chunk)
        except KeyboardInterrupt:
            assert pickle.dumps(accumulator) == pickle.dumps(start)
        else:
            break
        finally:
            sys.setprofile(None)
    assert calls > 0
    assert accumulator.fit().nobs == 256 + np.size(chunk[0])


@pytest.mark.parametrize("argument", ["x", "on"])
@pytest.mark.parametrize("zones", [(None, TOKYO), (TOKYO, None)])
def test_zoned_and_naive_dates_do_not_mix(zones, argument):
    options = {"x_unit": "h"} if argument == "x" else {"halflife": "1h"}

    def add_point(accumulator, hour, zone):
        time = datetime(2024, 1, 1, hour, tzinfo=zone)
        accumulator.update(**{"x": hour, "y": 2 * hour, argument: time})
        return accumulator

    accumulator = add_point(add_point(Accumulator(**options), 0, zones[0]), 1, zones[0])
    for target in (accumulator, copy.deepcopy(accumulator)):
        with pytest.raises(ValueError, match="time zone"):
            add_point(target, 2, zones[1])
        with pytest.raises(ValueError, match="time zone"):
            target.merge(add_point(Accumulator(**options), 2, zones[1]))
        assert (target.fit().slope, target.fit().nobs) == (2, 2)
        assert add_point(target, 2, UTC).fit().nobs == 3


@pytest.mark.parametrize("halflife", [None, 5, "1h"])
def test_a_point_and_its_fit_run_no_python_frame(halflife):
    on = datetime(2024, 1, 1, tzinfo=TOKYO) if halflife == "1h" else None
    single, keyed = Accumulator(halflife=halflife), GroupAccumulator(halflife=halflife)
    single.update(0, 0, on=on)
    keyed.update(0, 0, "a", on=on)
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        single.update(1.0, 2.0, on=on)
        keyed.update(0.0, 0.0, "b", on=on)
        keyed.update(1.0, 3.0, "b", on=on)
        slopes = single.fit().slope, keyed.fit_group("b").slope
    finally:
        sys.setprofile(None)
    assert slopes == (2, 3)
    assert "call" not in events


@pytest.mark.parametrize("options", [{}, {"halflife": 9}])
def test_concurrent_updates_do_not_repeat_the_sum_of_a_chunk(options):
    """The profile function acts as another thread, which updates at each call that it sees."""
    accumulator, calls = GroupAccumulator(**options), []
    accumulator.update(0.0, 0.0, 0)

    def add_point(frame, event, argument):
        if event == "call":
            calls.append(frame.f_code.co_name)
            assert len(calls) < 10_000
            accumulator.update(1.0, 2.0, len(calls))

    sys.setprofile(add_point)
    try:
        accumulator.update(*make_noisy_line(5000), np.zeros(5000, int))
    finally:
        sys.setprofile(None)
    assert accumulator.fit_group(0).nobs == 5001
    assert repr(accumulator).endswith(f"{5001 + len(calls)} points in {1 + len(calls)} groups>")


@pytest.mark.parametrize("halflife", [None, 0.5, 1, 7.5, 1000])
@pytest.mark.parametrize("point_count", [3, 5, 32, 33, 100])
@pytest.mark.parametrize("operation", ["fit", "pickle", "chunk", "weighted point"])
def test_buffered_points_are_added_in_order(halflife, point_count, operation):
    x, y = np.random.default_rng(point_count).normal(size=(2, point_count + 2))
    y[2], weights = np.nan, np.ones(len(x))
    accumulator = Accumulator(halflife=halflife)
    for point in zip(x[:-2].tolist(), y[:-2].tolist(), strict=True):
        accumulator.update(*point)
    if operation == "fit":
        accumulator.fit()
    elif operation == "pickle":
        accumulator = pickle.loads(pickle.dumps(accumulator))
    if operation == "chunk":
        accumulator.update(x[-2:], y[-2:])
    else:
        weights[-2] = 3 if operation == "weighted point" else 1
        accumulator.update(x[-2], y[-2], weights=None if weights[-2] == 1 else 3)
        accumulator.update(x[-1], y[-1])
    weights *= np.exp2(np.arange(1 - len(x), 1) / (halflife or np.inf))
    actual, expected = accumulator.fit(), fit(x, y, weights=weights)
    assert actual.nobs == len(x) - 1
    assert actual.slope == pytest.approx(expected.slope, abs=1e-13)
    if halflife:
        assert actual.fitted == pytest.approx(expected.predict(x[-1]), abs=1e-13)
        assert actual.rsquared == actual.rvalue**2
