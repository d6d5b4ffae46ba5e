"""Quantities: a second unit is rejected, and never converted."""

import pickle

import numpy as np
import pytest

from fitline import Accumulator, fit, fit_groups, fit_rolling, linregress
from samples import SLOPE, X, Y


@pytest.fixture(params=["astropy", "pint"])
def units(request):
    registry = (
        pytest.importorskip("astropy.units")
        if request.param == "astropy"
        else pytest.importorskip("pint").UnitRegistry()
    )
    return registry.m, registry.cm


def test_a_second_unit_is_rejected(units):
    m, cm = units
    line = fit(X * m, Y * cm)
    assert line.slope == SLOPE
    assert line.predict(3 * m) == line.predict(3) == fit(X, Y).predict(3)
    accumulator = Accumulator()
    accumulator.update(X * m, Y)
    for call in (
        lambda: line.predict(300 * cm),
        lambda: pickle.loads(pickle.dumps(line)).confidence_band(300 * cm),
        lambda: line.inverse_predict(1 * m),
        lambda: line.residuals(X * m, Y * m),
        lambda: fit(X, Y).predict(3 * m),
        lambda: fit(X * m, np.stack([Y, Y], axis=1))[0].predict(3 * cm),
        lambda: fit_rolling(X * m, Y, 3).predict(X * cm),
        lambda: accumulator.update(X * cm, Y),
        lambda: accumulator.update(1.0, 2.0),
        lambda: pickle.loads(pickle.dumps(accumulator)).update(1 * cm, 2.0),
        lambda: fit([0 * m, 100 * cm, 2 * m], [1, 2, 3]),
    ):
        with pytest.raises(TypeError, match="strip the unit"):
            call()
    accumulator.update(X * m, Y)
    assert accumulator.fit().slope == SLOPE


def test_masks_of_quantities_and_their_tables():
    table, u = pytest.importorskip("astropy.table"), pytest.importorskip("astropy.units")
    column = table.MaskedColumn(np.where(X == 2, -999, Y), mask=X == 2, unit=u.m)
    quantities = table.QTable({"y": column, "z": Y * u.m})
    assert linregress(X, quantities["y"]).slope == 54 / 43
    assert fit(X, quantities).slope.tolist() == [54 / 43, SLOPE]
    assert fit(X, [[quantities["y"]]], axis=2).slope == 54 / 43


@pytest.mark.parametrize(
    ("library", "y_unit", "valid_unit", "invalid_unit"),
    [
        ("astropy.units", "1e-17 erg/(s cm2)", "1e-17 erg/(s cm2)", "erg/(s cm2)"),
        ("astropy.units", "Hz", "1/s", "s"),
        ("astropy.units", "mag(AB)", "mag", "mmag"),
        ("astropy.units", "", "", "%"),
        ("pint", "mV", "mV", "uV"),
        ("pint", "degC", "delta_degC", "delta_degF"),
        ("pint", "percent", "percent", "dimensionless"),
    ],
)
def test_known_sigmas_need_the_unit_of_y(library, y_unit, valid_unit, invalid_unit):
    module = pytest.importorskip(library)
    registry = module.UnitRegistry() if library == "pint" else None

    def make_quantity(values, unit):
        return registry.Quantity(values, unit) if registry else values * module.Unit(unit)

    y, sigmas = make_quantity(Y, y_unit), np.full(6, 0.5)
    line = fit(X, y, weights=make_quantity(sigmas, valid_unit) ** -2, errors="known")
    assert line.stderr == fit(X, Y, weights=sigmas**-2, errors="known").stderr
    assert b"_input" not in pickle.dumps(line)
    for call, by in [(fit, ()), (fit_groups, [X * 0])]:
        with pytest.raises(TypeError, match="unit of 1 / y"):
            call(X, y, *by, weights=make_quantity(sigmas, invalid_unit) ** -2, errors="known")


def test_scaled_units_without_dimension_differ():
    units = pytest.importorskip("pint").UnitRegistry()
    for fitted, other in [("percent", "ppm"), ("mg/kg", "g/kg"), ("percent", "dimensionless")]:
        line = fit(units.Quantity(X, fitted), Y)
        assert line.predict(units.Quantity(3, fitted)) == line.predict(3)
        with pytest.raises(TypeError, match="strip the unit"):
            line.predict(units.Quantity(3, other))


def test_dimensionless_is_a_unit():
    u = pytest.importorskip("astropy.units")
    assert fit(X, Y).predict(3 * u.one) == fit(X * u.one, Y).predict(3)
    with pytest.raises(TypeError, match="strip the unit"):
        fit(X * u.percent, Y).predict(0.03 * u.one)
