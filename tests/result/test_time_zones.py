"""The methods of a fit do not mix naive dates with dates that have a time zone."""

import pickle

import numpy as np
import pytest

from fitline import fit, fit_groups, fit_rolling
from samples import INTERCEPT, SLOPE, Y

pd = pytest.importorskip("pandas")

NAIVE = pd.date_range("2024-03-01", periods=6, freq="h")
TOKYO = NAIVE.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(("fitted", "other"), [(TOKYO, NAIVE), (NAIVE, TOKYO)])
def test_mixed_dates_are_rejected(fitted, other):
    line = fit(fitted, Y, x_unit="h")
    for result in (
        line,
        pickle.loads(pickle.dumps(line)),
        fit(fitted.to_pydatetime().tolist(), Y, x_unit="h"),
        fit_rolling(fitted, Y, 3, x_unit="h")[-1],
        fit_groups(fitted, Y, [0, 1] * 3, x_unit="h")[1][0],
    ):
        for x in (other, other[0], other[0].to_pydatetime()):
            for method in (result.predict, result.confidence_band, result.prediction_band):
                with pytest.raises(ValueError, match="naive"):
                    method(x)
        for method in (result.residuals, result.plot, result.plot_residuals):
            with pytest.raises(ValueError, match="naive"):
                method(other, Y)


def test_unambiguous_dates_are_accepted():
    line, last = fit(TOKYO, Y, x_unit="h"), TOKYO[-1]
    for x in (last, last.tz_convert("UTC"), last.tz_convert("Europe/Paris"), last.to_datetime64()):
        assert line.predict(x) == pytest.approx(INTERCEPT + 5 * SLOPE)
    assert line.predict(line.inverse_predict(5)[0]) == pytest.approx(5)
    assert np.isnan(line.predict(pd.NaT))


def test_slopes_compare_across_time_zones():
    """A slope does not depend on the origin of time."""
    assert fit(TOKYO, Y, x_unit="h").slope_difference(fit(NAIVE, Y, x_unit="h"))[0] == 0
