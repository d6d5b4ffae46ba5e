"""Published data sets and their published results."""

import csv

import numpy as np
import pytest

from fitline import fit, fit_groups, fit_rolling, linregress
from oracle import ExactFit


def read_nist(path):
    rows = path.read_text().rpartition("Data:")[2].splitlines()[1:]
    y, x = np.loadtxt(rows, unpack=True)
    return x, y


def read_table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def test_norris(data):
    x, y = read_nist(data / "Norris.dat")
    ExactFit(x, y).check(linregress(x, y))
    result = fit(x, y)
    certified = {
        "slope": 1.00211681802045,
        "stderr": 0.429796848199937e-03,
        "intercept": -0.262323073774029,
        "intercept_stderr": 0.232818234301152,
        "residual_std": 0.884796396144373,
        "rsquared": 0.999993745883712,
        "sse": 26.6173985294224,
    }
    # NIST certifies the decimal data, and rounding those to doubles changes the 14th digit.
    assert {name: getattr(result, name) for name in certified} == pytest.approx(
        certified, rel=3e-14, abs=0
    )


@pytest.mark.parametrize(
    ("name", "certified"),
    [
        ("NoInt1", (2.07438016528926, 0.165289256198347e-01, 3.56753034006338, 0.999365492298663)),
        (
            "NoInt2",
            (0.727272727272727, 0.420827318078432e-01, 0.369274472937998, 0.993348115299335),
        ),
    ],
)
def test_no_intercept(data, name, certified):
    x, y = read_nist(data / f"{name}.dat")
    result = fit(x, y, through_origin=True)
    actual = result.slope, result.stderr, result.residual_std, result.rsquared
    assert actual == pytest.approx(certified, rel=5e-15, abs=0)
    assert result.df == len(x) - 1


def test_anscombe(data):
    rows = read_table(data / "anscombe.csv")
    keys, fits = fit_groups(rows["x"], rows["y"], rows["dataset"])
    assert keys.tolist() == ["I", "II", "III", "IV"]
    assert fits.slope == pytest.approx(0.5, abs=5e-4)
    assert fits.intercept == pytest.approx(3, abs=5e-3)
    assert fits.rvalue == pytest.approx(0.816, abs=6e-4)
    for key in keys:
        x, y = (rows[name][rows["dataset"] == key] for name in "xy")
        ExactFit(x, y).check(linregress(x, y))


def test_nasty(data):
    rows = read_table(data / "nasty.csv")
    varying = [rows[name] for name in rows.dtype.names if name != "ZERO"]
    for x in varying:
        for y in varying:
            assert linregress(x, y).rvalue == 1
            ExactFit(x, y).check(linregress(x, y))
    assert linregress(rows["X"], rows["BIG"])[:2] == (1, 99999990)
    assert linregress(rows["X"], rows["X"])[:2] == (1, 0)
    assert linregress(rows["X"], rows["HUGE"]).stderr == 0
    assert np.isnan(linregress(rows["X"], rows["ZERO"]).rvalue)


def test_mauna_loa(data):
    x, y = np.loadtxt(data / "co2-mm-mlo.csv", delimiter=",", skiprows=1, usecols=(1, 2)).T
    result = linregress(x, y)
    ExactFit(x, y).check(result)
    actual = result.slope, result.intercept, result.rvalue, result.stderr
    expected = 1.6677601528143335, -2961.536084384677, 0.9876167855106667, 0.009262996593260218
    assert actual == pytest.approx(expected, rel=1e-14, abs=0)


def test_weighted_example(data):
    rows = read_table(data / "gsl_wlinear.csv")
    result = fit(rows["x"], rows["y"], weights=rows["w"])
    actual = result.slope, result.intercept, result.sse, result.stderr, result.predict(1970)
    assert actual == pytest.approx((0.06, -106.6, 0.8, 0.06324555320336758, 11.6), rel=1e-14, abs=0)
    assert (result.intercept_stderr / result.residual_std) ** 2 == pytest.approx(39602, rel=1e-14)


def test_global_temperature(data):
    with open(data / "global-temp-monthly.csv") as file:
        source, month, mean = map(np.array, zip(*list(csv.reader(file))[1:], strict=True))
    x, y = np.array([int(m[:4]) + (int(m[5:]) - 0.5) / 12 for m in month]), mean.astype(float)
    keys, fits = fit_groups(x, y, source)
    assert keys.tolist() == ["GISTEMP", "gcag"]
    assert fits.slope == pytest.approx(
        [0.007966288516489657, 0.0064386036210302205], rel=1e-14, abs=0
    )

    x, y = x[source == "gcag"], y[source == "gcag"]
    fits = fit_rolling(x, y, 360)
    for end in range(360, len(x), 7):
        ExactFit(x[end - 360 : end], y[end - 360 : end]).check(fits, end - 1)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_as_other_programs_read_them(data, library):
    read = pytest.importorskip(library).read_csv
    frame, rows = read(data / "nasty.csv"), read_table(data / "nasty.csv")
    assert linregress(frame["X"], frame).slope[2] == 1
    assert linregress(frame["BIG"], frame["ROUND"]) == linregress(rows["BIG"], rows["ROUND"])
    frame = read(data / "global-temp-monthly.csv")
    months = np.array(frame["Year"].to_list(), "datetime64[M]")
    keys, fits = fit_groups(months, frame["Mean"], frame["Source"], x_unit="Y")
    assert keys.tolist() == ["GISTEMP", "gcag"]
    assert fits.slope == pytest.approx([0.0079663, 0.0064386], rel=1e-4)
