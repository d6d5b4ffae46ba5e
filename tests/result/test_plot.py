"""plot and plot_residuals: their artists, legends, scales and escaping."""

import itertools
import sys

import numpy as np
import pytest

from fitline import fit, fit_ewm
from fitline._result.plot_labels import format_estimate
from samples import DAYS, X, Y, replace_items

pytestmark = pytest.mark.single_variant


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def get_legend_texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_points_line_and_bands(pyplot):
    line = fit(X, Y)
    ax = line.plot(None, replace_items(Y, 2, np.nan))
    assert get_legend_texts(ax) == [
        "y = 1.257 x + 1.524, r² = 0.7408\nslope 1.3 ± 1.0 (95% CI)",
        "95% confidence band",
        "95% prediction band",
    ]
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (0, 5)
    assert np.array_equal(y, line.predict(x))
    assert len(ax.collections[-1].get_offsets()) == 5


def test_dates_are_on_the_axis(pyplot):
    ax = pyplot.subplots()[1]
    assert fit(DAYS, Y, x_unit="D", weights=Y).plot(DAYS.tolist(), Y, ax) is ax
    assert "95% prediction band" not in get_legend_texts(ax)
    assert "02" in [tick.get_text() for tick in ax.get_xticklabels()]


def test_durations_are_in_the_unit(pyplot):
    ax = fit(DAYS - DAYS[0], Y, x_unit="h").plot(DAYS - DAYS[0], Y)
    assert ax.lines[0].get_xdata()[-1] == pytest.approx(120)
    assert ax.get_xlabel() == "x (h)"


def test_names_labels_and_known_sigmas(pyplot):
    pd = pytest.importorskip("pandas")
    x, y = pd.Series(X, name="dose in $"), pd.Series(X + Y / 500, name="signal")
    ax = fit(x, y, weights=Y, errors="known").plot(x, y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"dose in \$", "signal")
    assert get_legend_texts(ax)[0].endswith("(95% CI)\nknown sigmas")
    bars = np.array(ax.containers[0].lines[2][0].get_segments())
    np.testing.assert_allclose(np.ptp(bars[:, :, 1], axis=1), 2 * Y**-0.5)
    assert not fit(x, y, weights=Y, errors="known").plot(X[::-1], y.values[::-1]).containers
    assert "custom" in get_legend_texts(fit(X, Y).plot(X, Y, ax, label="custom"))


def test_date_tick_labels_do_not_overlap(pyplot):
    days = np.arange("2024-01-01", "2024-02-20", dtype="M8[D]")
    ax = fit(days, np.sin(np.arange(50)), x_unit="D").plot(days, np.sin(np.arange(50)))
    ax.figure.canvas.draw()
    boxes = [tick.get_window_extent() for tick in ax.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


@pytest.mark.parametrize(
    ("x", "unit"),
    [
        (np.array(["1700", "1800", "1900", "2000", "2100", "2200"], "M8[ns]"), "Y"),
        (np.arange(6).astype("m8[M]"), "Y"),
        (1_700_000_000_000_000_000 + np.arange(6), None),
    ],
)
def test_the_line_spans_any_x(pyplot, x, unit):
    line = fit(x, np.arange(6), x_unit=unit)
    y_values = line.plot(x, np.arange(6)).lines[0].get_ydata()
    np.testing.assert_array_equal(y_values[[0, -1]], line.predict(x[[0, -1]]))


def test_options(pyplot):
    line = fit(X, Y)
    ax = line.plot(X, Y, color="red", confidence_level=0.5, prediction_band=False)
    line_text, band_text = get_legend_texts(ax)
    assert line_text.endswith("slope 1.3 ± 0.3 (50% CI)")
    assert band_text == "50% confidence band"
    band, points = ax.collections
    assert band.get_paths()[0].vertices[:, 1].max() == line.confidence_band(5, 0.5)[1]
    assert ax.lines[0].get_color() == "red"
    assert [tuple(collection.get_facecolor()[0, :3]) for collection in ax.collections] == [
        (1, 0, 0)
    ] * 2
    assert ax.lines[0].zorder > band.zorder > points.zorder
    with pytest.raises(ValueError, match="confidence_level"):
        line.plot(X, Y, ax, confidence_level=95)
    assert len(ax.lines) == 1
    assert get_legend_texts(fit_ewm(X, 2 * X, 3)[-1].plot(X, Y)) == ["y = 2 x + 0, r² = 1"]
    assert get_legend_texts(line.plot(X, Y, confidence_band=False))[1:] == ["95% prediction band"]


@pytest.mark.parametrize(
    ("value", "half_width", "text"),
    [
        (0.1912, 0.0213, "0.19 ± 0.02"),
        (0.1912, 0.0134, "0.191 ± 0.013"),
        (1234.5, 46, "1230 ± 50"),
        (-0.0004, 0.3, "0.0 ± 0.3"),
        (-2.6, 0.996, "\N{MINUS SIGN}2.6 ± 1.0"),
        (1.912e-7, 2.1e-8, r"(1.9 ± 0.2)$\,\times\,10^{-7}$"),
        (3e200, 4e198, r"(3.00 ± 0.04)$\,\times\,10^{200}$"),
    ],
)
def test_estimate_is_rounded_to_its_half_width(pyplot, value, half_width, text):
    assert format_estimate(value, half_width) == text


@pytest.mark.parametrize(
    ("x_unit", "expected_unit"),
    [("10Y", "decade"), ("100Y", "century"), ("Y", "year"), ("5D", "5 days"), ("20ms", "20 ms")],
)
def test_legend_has_the_name_of_the_time_unit(pyplot, x_unit, expected_unit):
    text = get_legend_texts(fit(DAYS, Y, x_unit=x_unit, errors="ar1").plot(DAYS, Y))[0]
    assert f" per {expected_unit} (95% CI)\nx in " in text
    assert text.endswith(" since 1970; AR(1) errors")


def test_labels_from_attributes(pyplot):
    xr = pytest.importorskip("xarray")
    years = np.arange("2000", "2006", dtype="M8[Y]").astype("M8[ns]")
    y = xr.DataArray(Y, {"time": years}, attrs={"long_name": "Warming", "units": "K"})
    x = xr.DataArray(X, name="co2", dims="time", attrs={"units": "ppm"})
    ax = fit(x, y).plot(x, y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("co2 (ppm)", "Warming (K)")
    assert get_legend_texts(ax)[0].endswith("slope 1.3 ± 1.0 K per ppm (95% CI)")
    assert get_legend_texts(fit(y["time.year"], y).plot(y["time.year"], y))[0].endswith(
        "K per year (95% CI)"
    )


@pytest.mark.parametrize("slope", [-0.01, 0.0, 0.01])
def test_legend_of_a_small_figure_overlaps_no_point(pyplot, slope):
    months = np.arange("1980-01", "2020-01", dtype="M8[M]")
    y = slope * np.arange(480) + np.random.default_rng(0).uniform(size=480)
    ax = pyplot.subplots(figsize=(3.5, 2.4), layout="constrained")[1]
    ax.axhline(0)
    for shift in (1, 0):
        fit(months, y + shift, x_unit="10Y", errors="ar1").plot(months, y + shift, ax)
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.x0 < box.x0 < box.x1 < ax.bbox.x1
    for points in ax.collections[2::3]:
        assert not box.count_contains(ax.transData.transform(points.get_offsets()))


def test_batch_is_rejected():
    fits = fit(X, Y, keepdims=True)
    for method in (fits.plot, fits.plot_residuals):
        with pytest.raises(ValueError, match=r"fits\[i\]"):
            method(X, Y)


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\[plot\]: pip install matplotlib"):
        fit(X, Y).plot(X, Y)


def measure_pixel_error(ax, vertices, function):
    """Return the greatest distance from the midpoint of a visible segment to the true curve."""
    pixels = ax.transData.transform(vertices)
    midpoints = (pixels[1:] + pixels[:-1]) / 2
    midpoints = midpoints[[ax.bbox.contains(*point) for point in midpoints]]
    assert len(midpoints)
    # The curve is sampled within two pixels to each side of each midpoint.
    columns = midpoints[:, :1] + np.linspace(-2, 2, 401)
    x = ax.transData.inverted().transform(np.c_[columns.ravel(), np.full(columns.size, 100)])[:, 0]
    curve = ax.transData.transform(np.c_[x, function(x)]).reshape(*columns.shape, 2)
    is_above = curve[..., 1] > midpoints[:, 1:]
    crossings = np.where(is_above[:, 1:] != is_above[:, :-1], abs(np.linspace(-2, 2, 400)), np.inf)
    return np.fmin(abs(curve[:, 200, 1] - midpoints[:, 1]), crossings.min(axis=1)).max()


@pytest.mark.parametrize("is_set_first", [False, True])
@pytest.mark.parametrize(
    ("x", "intercept", "slope", "x_scale", "y_scale"),
    [
        (np.logspace(-2, 3, 6), 2, 50, "log", "log"),
        (np.logspace(-2, 3, 6), 2, 50, "log", "linear"),
        (np.logspace(-20, 20, 6), 0, 3, "log", "log"),
        (np.array([0, 1e-3, 0.1, 1, 10, 1e4]), 2, 50, "log", "log"),
        (np.array([-1e5, -30, 0, 1, 10, 1e4]), 500, 50, "symlog", "symlog"),
        (np.array([0, 1, 2.5, 2.99, 3.5, 5]), 3, -1, "linear", "log"),
        (np.array([1e-5, 0.01, 0.4, 0.5, 0.99, 0.99999]), 0, 1, "logit", "logit"),
    ],
)
def test_line_and_band_are_correct_on_any_scale(
    pyplot, x, intercept, slope, x_scale, y_scale, is_set_first
):
    y = intercept + slope * x * (1 + 1e-7 * Y)
    line, ax = fit(x, y, through_origin=not intercept), pyplot.subplots()[1]
    if is_set_first:
        ax.set(xscale=x_scale, yscale=y_scale)
    line.plot(x, y, ax, prediction_band=False).set(xscale=x_scale, yscale=y_scale)
    ax.autoscale_view()
    assert measure_pixel_error(ax, ax.lines[0].get_xydata(), line.predict) < 0.5
    band_vertices = ax.collections[0].get_paths()[0].vertices
    upper_edge = band_vertices[len(band_vertices) // 2 + 1 : -1]
    assert measure_pixel_error(ax, upper_edge, lambda x: line.confidence_band(x)[1]) < 0.5
    if y_scale == "log":  # The samples near y = 0 do not extend the axis.
        assert ax.dataLim.minposy > y[y > 0].min() / 2


def test_durations_on_a_logarithmic_axis(pyplot):
    seconds = 10 ** np.arange(6)
    x, y = seconds.astype("m8[s]"), 2 + 50.0 * seconds
    ax = fit(x, y, x_unit="s").plot(x, y)
    ax.set(xscale="log", yscale="log")
    assert measure_pixel_error(ax, ax.lines[0].get_xydata(), lambda x: 2 + 50 * x) < 0.5


@pytest.mark.parametrize(
    ("x", "y", "options", "expected"),
    [
        (X, -Y, {}, "y = -1.257 x - 1.524, r² = 0.7408"),
        (X + 2e6, Y, {}, "y = 1.25714286 x - 2514284.19, r² = 0.7408"),
        (X, Y, {"through_origin": True}, "y = 1.673 x, uncentred r² = 0.916"),
        (X, np.ones(6), {}, "y = 0 x + 1"),
        (X * 1e7, Y, {}, r"y = 1.257$\,\times\,10^{-7}$ x + 1.524, r² = 0.7408"),
        (DAYS, X, {"x_unit": "D"}, "y = 1 x - 19783, r² = 1"),
    ],
)
def test_equation(pyplot, x, y, options, expected):
    text = get_legend_texts(fit(x, y, **options).plot(x, y))[0]
    assert text.replace("\N{MINUS SIGN}", "-").partition("\nslope")[0] == expected


def plot_special_characters(ax=None):
    xr = pytest.importorskip("xarray")
    x = xr.DataArray(X * 1e7, name="$a_b & $c^2")
    y = xr.DataArray(Y, name="#{<}", attrs={"units": "%"})
    return fit(x, y).plot(x, y, ax)


def test_text_is_not_escaped_without_math_parsing(pyplot):
    earlier_ax = pyplot.subplots()[1]
    with pyplot.rc_context({"text.parse_math": False}):
        ax = plot_special_characters()
        assert ax.get_xlabel() == "$a_b & $c^2"
        assert get_legend_texts(ax)[0].endswith("(1.3 ± 1.0)e-7 % per unit of x (95% CI)")
        assert plot_special_characters(earlier_ax).get_xlabel() == r"\$a_b & \$c^2"


def test_text_is_escaped_for_tex(pyplot, monkeypatch):
    # The legend is measured with TeX, which may not be installed.
    target = "matplotlib.texmanager.TexManager.get_text_width_height_descent"
    monkeypatch.setattr(target, lambda *args, **kwargs: (100, 10, 2))
    with pyplot.rc_context({"text.usetex": True}):
        ax = plot_special_characters()
    assert ax.get_xlabel() == r"\$a\_b \& \$c\textasciicircum{}2"
    assert ax.get_ylabel() == r"\#\{\textless{}\} (\%)"
    line_text, *band_texts = (text.get_text() for text in ax.get_legend().get_texts())
    assert line_text.endswith(r"\% per unit of x (95\% CI)")
    assert band_texts == [r"95\% confidence band", r"95\% prediction band"]


def test_plot_residuals(pyplot):
    ax = fit(X, Y).plot_residuals(None, replace_items(Y, 2, np.nan))
    expected = np.delete(np.c_[X, Y - (44 / 35 * X + 32 / 21)], 2, axis=0)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected)
    assert list(ax.lines[0].get_ydata()) == [0, 0]
    assert ax.get_ylabel() == "residual"
    ax = pyplot.subplots()[1]
    line = fit(DAYS, Y, x_unit="D", weights=Y, errors="known")
    assert line.plot_residuals(DAYS, Y, ax=ax) is ax
    bars = np.array(ax.containers[0].lines[2][0].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, line.residuals(DAYS, Y)[:, None] + np.outer(Y**-0.5, [-1, 1]))


@pytest.mark.parametrize(
    "x", [X[:0], X[:1], np.zeros(3), X[:2], np.array([-1e300, 0, 1e-300, 1e300])]
)
def test_degenerate_points_are_drawn(pyplot, x):
    line = fit(X, Y / 100)
    assert len(line.plot(x, Y[: len(x)]).collections[-1].get_offsets()) == len(x)
    assert len(line.plot_residuals(x, Y[: len(x)]).collections[-1].get_offsets()) == len(x)
