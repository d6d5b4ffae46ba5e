"""A user's program. Each line that ends in `# error` must be one, and no other."""

from typing import Any, assert_type

import numpy as np

import fitline
import fitline.polars
import fitline.xarray
from fitline import LineFit, fit, fit_groups, fit_rolling, linregress

x, y = [0, 1, 2], [3.0, 1.0, 4.0]
cube: Any = None
line = fit(x, y, workers=np.int64(2))
assert_type(line.slope, float)
assert_type(line.slope_interval(), tuple[float, float])
assert_type(fit(None, np.ones(3)).pvalue, float)
assert_type(linregress(x, y).intercept_stderr, float)
slope, *_ = linregress(x, y)
assert_type(slope, float)
windows = fit_rolling(x, y, np.int64(2), min_count=np.int32(2), fields=["slope", "fitted"])
print(windows.slope.mean(), fit_groups(x, y, ["a"] * 3)[1].nobs.sum())
print(fit(x, np.zeros((3, 2)), axis=np.intp(0)).slope[0])
difference, stderr, pvalue = line.slope_difference(line, "less")
print(line.intercept_test(0), line.plot(x, y, color="red", confidence_level=0.9))
betas = fitline.polars.fit_rolling("x", ["y", "z"], 60, by=["key"], fields=["slope"])
print(fitline.polars.fit_ewm(None, "y", "3D", on="t"), fitline.polars.detrend("x", "y", by="key"))
low, high = fitline.xarray.slope_interval(fitline.xarray.fit("t", cube, dim="t"), 0.9)
print(fit_rolling(x, y, 2, closed="left").fitted, fit(x, y, errors="ar1").autocorrelation + 1)
accumulator = fitline.Accumulator(halflife="3D")
accumulator.update(x, y, on=np.arange(3).astype("M8[D]"))
sensors = fitline.GroupAccumulator(halflife=2.5, nan_policy="omit")
sensors.update(x, y, ["a", "b", "a"], on=x)
sensors.drop("b")
keys, trends = sensors.fit()
print(trends.slope.mean(), trends[0], fitline.fit_table(cube, "x", ["y", "z"], by="key"))
print(sensors.fit_group("a").slope, trends.to_pandas("slope"), line.plot_residuals(x, y))
assert_type(fit(x, y, min_count=3, workers=None).tvalue, float)
assert_type(line.intercept_pvalue, float)


def get_absolute_slope(result: LineFit) -> float:
    return float(abs(result.slope))


print(line.slop)  # error
print(linregress(x, y).r_value)  # error
print(line.slope[0])  # error
line.slope = 0  # error
fit_rolling(x, y, 2, fields=["slop"])  # error
fit(x, y, errors="ar2")  # error
fit(x, y, weight=y)  # error
line.slope_difference(0.5)  # error
fitline.polars.fit_ewm("x", "y", 3, nan_policy="drop")  # error
fit_rolling(x, y, 2, closed="both")  # error
sensors.update(x, y)  # error
sensors.merge(accumulator)  # error
fitline.fit_group(x, y, x)  # error
