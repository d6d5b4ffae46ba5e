"""What users have pickled must open in every later release. Never regenerate the saved samples."""

import pickle
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from fitline import (
    Accumulator,
    GroupAccumulator,
    LineFit,
    fit,
    fit_ewm,
    fit_groups,
    fit_rolling,
    linregress,
)
from fitline._kernel import kernel
from fitline._result import fields
from oracle import ExactFit, are_fields_identical
from samples import DAYS, SLOPE, X, Y

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
W = [1, 4, 9, 1, 4, 9]
COLUMNS = np.stack([Y, Y * 1e200], axis=1)


def load_sample(name):
    return pickle.loads((DATA_DIRECTORY / f"{name}.pickle").read_bytes())


def get_settings(line):
    names = "alternative", "through_origin", "weighted", "time_unit", "errors", "lags", "units"
    return [getattr(line._options, name) for name in (*names, "partial", "exponential")]


def test_accumulators_of_format_1():
    empty, plain, dated = load_sample("accumulators-1")
    plain.update(X[4:], Y[4:])
    empty.merge(plain)
    ExactFit(X, Y).check(empty.fit())
    dated.update(DAYS[4:], COLUMNS[4:], weights=W[4:])
    assert are_fields_identical(
        dated.fit(), fit(DAYS, COLUMNS, weights=W, x_unit="D", alternative="less")
    )


def test_results_of_format_1():
    result, line, batch, windows = load_sample("results-1")
    assert result._asdict() == pytest.approx(linregress(X, Y)._asdict(), rel=1e-12)
    expected = fit(DAYS, Y, weights=W, x_unit="D", alternative="less")
    assert line.to_dict() == pytest.approx(expected.to_dict(), rel=1e-12)
    assert line.prediction_band(DAYS[0], weights=2) == pytest.approx(
        expected.prediction_band(DAYS[0], weights=2)
    )
    expected = fit(X, COLUMNS.T, axis=1, through_origin=True)
    np.testing.assert_allclose(batch.residuals(X, COLUMNS.T), expected.residuals(X, COLUMNS.T))
    np.testing.assert_equal(windows.to_dict(), fit_rolling(X, Y, 3, fields=["slope"]).to_dict())


def test_groups_of_format_1_take_their_own_x():
    """They were saved with no axis."""
    fits = fit_groups(np.arange(9), np.arange(9) ** 2, list("abc" * 3))[1]
    stored = {
        n.replace("signed_t2_per_df", "odds"): v for n, v in fits._get_stored_fields().items()
    }
    old = LineFit._restore(1, stored, "two-sided", None, False, False, None)
    np.testing.assert_array_equal(old.predict([1, 2, 3]), fits.predict([1, 2, 3]))


def create_format_2_samples():
    """What tests/data/all-2.pickle was made from."""
    empty, plain, dated = Accumulator(), Accumulator(), Accumulator(x_unit="Y", nan_policy="omit")
    plain.update(X, Y, weights=W)
    dated.update(DAYS, COLUMNS.T, axis=1)
    lines = [fit(DAYS, Y, weights=W, x_unit="D", errors=e) for e in ("known", "ar1", "hac")]
    windows = [fit_rolling(None, Y, 3)[2:], fit_ewm(X, Y, 2)]
    return [empty, plain, dated], [fit(X, COLUMNS.T, axis=1), *lines, *windows], linregress(X, Y)


def test_format_2():
    (streams, fits, result), (new_streams, new_fits, new_result) = (
        load_sample("all-2"),
        create_format_2_samples(),
    )
    assert result._asdict() == pytest.approx(new_result._asdict(), rel=1e-12)
    streams[0].merge(streams[1])
    fits += [accumulator.fit() for accumulator in (streams[0], streams[2])]
    new_fits += [accumulator.fit() for accumulator in new_streams[1:]]
    for actual, expected in zip(fits, new_fits, strict=True):
        if actual._options.errors == "ar1":  # Its formulas were others; see the next test.
            continue
        assert get_settings(actual) == get_settings(expected)
        for name, values in expected.to_dict().items():
            np.testing.assert_allclose(getattr(actual, name), values, rtol=1e-12)
    np.testing.assert_allclose(fits[3].confidence_band(DAYS), new_fits[3].confidence_band(DAYS))


def test_sliced_windows_of_format_2_require_explicit_x():
    sliced = load_sample("all-2")[1][-2]
    np.testing.assert_allclose(
        sliced.residuals(X[2:], Y[2:]), fit_rolling(X, Y, 3).residuals(X, Y)[2:], atol=1e-14
    )
    with pytest.raises(ValueError, match="Pass their positions"):
        sliced.residuals(None, Y[2:])


def test_ar1_of_format_2_keeps_its_numbers():
    """They are those of the effective sample size, and these residuals alternate."""
    line, plain = load_sample("all-2")[1][2], fit(DAYS, Y, weights=W, x_unit="D")
    for one in (line, pickle.loads(pickle.dumps(line))):
        assert one.to_dict() == pytest.approx(plain.to_dict(), rel=1e-12)
        np.testing.assert_allclose(one.covariance, plain.covariance)
        np.testing.assert_allclose(one.confidence_band(DAYS), plain.confidence_band(DAYS))
        assert one.slope_test(1) == pytest.approx(plain.slope_test(1))
        assert "AR(1)" in one.summary()
        with pytest.raises(AttributeError, match="saved by a release that did not have it"):
            one.autocorrelation  # noqa: B018


def apply_update(accumulator, *chunk, **keywords):
    accumulator.update(*chunk, **keywords)
    return accumulator


NAMES = ["a", None, "a", "b", None, "b"]
PAIRS = [Decimal("1.5")] * 6, DAYS[[0, 1] * 3]
# Each is the class and the options of a stream, then the arguments of an update. The stream of
# that name in all-3.pickle and in accumulators-4.pickle has had this update once.
STREAMS = {
    "plain": (Accumulator, {}, (X, Y), {"weights": W}),
    "dated": (Accumulator, {"x_unit": "Y", "nan_policy": "omit"}, (DAYS, COLUMNS.T), {"axis": 1}),
    "ages in rows": (Accumulator, {"halflife": 2.5, "through_origin": True}, (X, Y), {}),
    "ages in x": (Accumulator, {"halflife": "1M", "x_unit": "D"}, (DAYS, COLUMNS), {}),
    "text keys": (GroupAccumulator, {"alternative": "less"}, (X, COLUMNS, NAMES), {"weights": W}),
    "pairs of keys": (GroupAccumulator, {"x_unit": "h"}, (DAYS, Y, PAIRS), {}),
    "keys aged in rows": (GroupAccumulator, {"halflife": 3}, (X, Y, [7, 2**60] * 3), {}),
    "keys aged on": (GroupAccumulator, {"halflife": "2D"}, (X, Y, NAMES), {"on": DAYS}),
}


def create_stream(name):
    kind, options, chunk, keywords = STREAMS[name]
    return apply_update(kind(**options), *chunk, **keywords)


def create_format_3_fits():
    """Return what the fits in tests/data/all-3.pickle were made from."""
    lines = {e: fit(DAYS, Y, weights=W, x_unit="D", errors=e) for e in ("known", "ar1", "hac")}
    return lines | {
        "batch": fit(X, COLUMNS.T, axis=1, through_origin=True, keepdims=True),
        "groups": fit_groups(X, Y, [0, 1] * 3)[1],
        "windows": fit_rolling(X, Y, 3, closed="left"),
        "exponential": fit_ewm(X, Y, 2),
    }


def assert_same_fits(actual, expected):
    assert actual.to_dict().keys() == expected.to_dict().keys()
    assert get_settings(actual) == get_settings(expected)
    assert actual._layout._replace(labels=None) == expected._layout._replace(labels=None)
    for name, values in expected._get_stored_fields().items():
        # The low digits differ between instruction sets, and format 3 has no missing_count.
        if not name.endswith("_low") and name != "missing_count":
            # This offset from the mean of x can cancel to zero, which leaves only its rounding.
            atol = 1e-15 if name == "pivot_shift" else 0
            np.testing.assert_allclose(
                actual._get_stored_fields()[name], values, rtol=1e-12, atol=atol, err_msg=name
            )


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("sample", ["all-3", "accumulators-4"])
def test_saved_streams_accept_more_updates(sample, name):
    saved, new = load_sample(sample)["streams"][name], create_stream(name)
    for _ in range(2):
        actual, expected = saved.fit(), new.fit()
        if isinstance(saved, GroupAccumulator):
            np.testing.assert_equal(actual[0], expected[0])
            actual, expected = actual[1], expected[1]
        assert_same_fits(actual, expected)
        _, _, chunk, keywords = STREAMS[name]
        for accumulator in (saved, new):
            accumulator.update(*chunk, **keywords)


def test_format_4_keeps_key_names_categories_and_zones():
    """x was 2024-01-01 and the next day in Asia/Tokyo; the key column "level" had low < high."""
    pd = pytest.importorskip("pandas")
    accumulator = load_sample("accumulators-4")["schema"]
    with pytest.raises(ValueError, match="time zone"):
        accumulator.update(datetime(2024, 1, 1), 0, "low")
    with pytest.raises(ValueError, match="was named 'level'"):
        accumulator.update(DAYS[:1], [0], pd.Series(["low"], name="other"))
    keys, fits = accumulator.fit()
    assert (keys.tolist(), fits.slope.tolist()) == (["low", "high"], [1, 2])


def test_empty_streams_of_format_3():
    plain, decaying, keyed = load_sample("all-3")["empty"]
    assert apply_update(plain, X, Y).fit().slope == SLOPE
    assert apply_update(decaying, X, Y).fit().slope == pytest.approx(fit_ewm(X, Y, 2).slope[-1])
    assert apply_update(keyed, X, Y, ["a"] * 6).fit()[1].slope.tolist() == [SLOPE]


def test_fits_of_format_3():
    saved, new = load_sample("all-3")["fits"], create_format_3_fits()
    for name, expected in new.items():
        assert_same_fits(saved[name], expected)
    np.testing.assert_allclose(saved["ar1"].confidence_band(DAYS), new["ar1"].confidence_band(DAYS))
    np.testing.assert_allclose(saved["batch"].predict(X), new["batch"].predict(X))


def test_format_3_keeps_the_names_of_series():
    """Each was made from X and a pandas frame with the columns a = Y and b = -Y."""
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": Y, "b": -Y})
    fits, accumulator, keyed = load_sample("all-3")["labelled"]
    for call in (
        lambda y: fits.residuals(X, y),
        lambda y: accumulator.update(X, y),
        lambda y: keyed.update(X, y, [0] * 6),
    ):
        call(frame)
        with pytest.raises(ValueError, match="different labels"):
            call(frame[["b", "a"]])
    for actual in (fits, accumulator.fit(), keyed.fit()[1][0]):
        assert actual.slope.tolist() == [SLOPE, -SLOPE]


def test_a_new_field_breaks_no_pickle(monkeypatch):
    def doubled(self):
        return 2 * self.slope

    def novel(self):
        """Stored by a later kernel."""

    monkeypatch.setattr(fields, "FIELD_TABLE", dict(fields.FIELD_TABLE))
    monkeypatch.setattr(LineFit, "doubled", fields.field("slope")(doubled), raising=False)
    monkeypatch.setattr(LineFit, "novel", fields.field()(novel), raising=False)
    monkeypatch.setattr(kernel, "FIELDS", (*kernel.FIELDS, "novel"))
    _, line, batch, _ = pickle.loads(pickle.dumps(load_sample("results-1")))
    assert line.doubled == 2 * line.slope
    assert np.isfinite([line.log10_pvalue, batch[0].pvalue, line.covariance.sum()]).all()
    with pytest.raises(AttributeError, match="saved by a release that did not have it"):
        line.novel  # noqa: B018


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(protocol):
    accumulator = Accumulator()
    accumulator.update(X, Y)
    saved = accumulator, fit(X, Y), fit(X, COLUMNS), linregress(X, Y)
    accumulator, *results = pickle.loads(pickle.dumps(saved, protocol))
    assert accumulator.fit().slope == SLOPE
    assert all(map(are_fields_identical, results, saved[1:], strict=True))


def test_a_newer_or_corrupt_state_is_rejected():
    accumulator = Accumulator()
    accumulator.update(X, Y)
    version, header, body, checksum = accumulator.__getstate__()
    for state, text in [
        ((version + 1, "anything"), "Upgrade fitline"),
        ((version, header, body[:-1] + b"\x01", checksum), "damaged"),
        ((version, header.replace("false", "true"), body, checksum), "damaged"),
        ((version, header, body[:-8], checksum), "damaged"),
        ({"not": "a state"}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=text):
            accumulator.__setstate__(state)
    assert accumulator.fit().slope == SLOPE
    with pytest.raises(ValueError, match="Upgrade fitline"):
        LineFit._restore(99)
