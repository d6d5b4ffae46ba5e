"""Containers whose stored numbers are not their values are decoded, or rejected with the remedy."""

from uuid import uuid4

import numpy as np
import pytest

import fitline
from fitline import fit, fit_groups, fit_table
from oracle import are_fields_identical
from samples import SLOPE, WIDE, X, Y, replace_items

WITHOUT_ROW_2 = 54 / 43
PACKINGS = [
    {"scale_factor": 0.001},
    {"add_offset": np.float32(280), "scale_factor": 1.0},
    {"scales": (1.0, 0.5)},
    {"_Unsigned": "true"},
]


def make_data_array(values, lazy=False, **attributes):
    array = pytest.importorskip("xarray").DataArray(values, dims="t", attrs=attributes)
    array.encoding["source"] = "data.nc"
    return array.chunk(t=2) if lazy and pytest.importorskip("dask.array") else array


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("dtype", "stored", "attributes"),
    [
        ("i2", -9999, {"_FillValue": -9999, "scale_factor": 1.0, "add_offset": 0.0}),
        ("u1", 255, {"nodata": 255.0, "missing_value": -1}),
        ("f4", 1e20, {"missing_value": np.array([-1.0, 1e20, 1e300])}),
        ("f8", -9999, {"missing_value": "-9999", "_FillValue": np.nan}),
        (">i4", 0, {"nodatavals": (0.0, None)}),
    ],
)
def test_fill_values_are_dropped(dtype, stored, attributes, lazy):
    y = make_data_array(replace_items(Y, 2, stored).astype(dtype), lazy, **attributes)
    assert fit(X, y).slope == WITHOUT_ROW_2
    assert fitline.xarray.fit(X, y, dim="t").slope == WITHOUT_ROW_2
    assert np.flatnonzero(fitline.xarray.detrend(X, y, dim="t").isnull()) == [2]
    predicted = fitline.xarray.predict(fitline.xarray.fit(X, make_data_array(X), dim="t"), y)
    np.testing.assert_equal(predicted.values, replace_items(Y, 2, np.nan))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fill_value_that_does_not_occur_has_no_effect(lazy):
    x = make_data_array(WIDE, lazy, _FillValue=WIDE[0] + 1, scale_factor=1)
    assert fit(x, Y).slope == fit(WIDE, Y).slope


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fill_value_that_may_be_stale_is_rejected(lazy):
    band = make_data_array(np.array([500, 900, 3500, 600, 3900, 4000]), lazy, _FillValue=0)
    band.encoding["dtype"] = band.dtype
    flags = (band > 3000) * 1.0
    fits = fitline.xarray.fit(X, make_data_array(Y), dim="t")
    for y in (flags, band.copy(data=flags.data)):
        for call in (
            lambda y: fitline.linregress(range(6), y),
            lambda y: fitline.xarray.fit(X, y.to_dataset(name="v"), dim="t").compute(),
            lambda y: fitline.xarray.detrend(X, y, dim="t").compute(),
            lambda y: fitline.xarray.predict(fits, y).compute(),
            lambda y: fitline.xarray.predict(fits.assign(slope=y), 1).compute(),
        ):
            with pytest.raises(ValueError, match=r"stale.*where\(array != 0.0\).*drop_attrs"):
                call(y)
    assert fitline.linregress(range(6), flags.drop_attrs()).slope == 0.2
    assert fit(X, flags.where(flags != 0)).nobs == 3
    assert fit(X, band + 1).slope == fit(X, band).slope


def test_a_fill_value_in_an_array_subclass_may_be_stale():
    class Annotated(np.ndarray):
        attrs = property(lambda self: {"nodata": 0})

    assert fit(X, Y.view(Annotated)).slope == SLOPE
    with pytest.raises(ValueError, match="stale"):
        fit(X, Y.view(Annotated) - 1)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_stores_written_by_xarray(zarr_format, dtype, tmp_path):
    xr, zarr = pytest.importorskip("xarray"), pytest.importorskip("zarr")
    dataset = xr.Dataset({"v": ("t", replace_items(Y, 2, np.nan))})
    encoding = {"v": {"_FillValue": -9999, "dtype": dtype}}
    dataset.to_zarr(tmp_path, mode="w", zarr_format=zarr_format, encoding=encoding)
    for y in (zarr.open(tmp_path)["v"], xr.open_zarr(tmp_path, mask_and_scale=False).v):
        assert fit(X, y).slope == fitline.linregress(X, y).slope == WITHOUT_ROW_2
    assert fit(zarr.array(X.astype(dtype), zarr_format=zarr_format), Y).slope == SLOPE


def test_saved_fits_with_undecoded_fill_values(tmp_path):
    xr, path = pytest.importorskip("xarray"), tmp_path / "fits.nc"
    pytest.importorskip("netCDF4")
    fits = fitline.xarray.fit(X, xr.DataArray([Y, -Y], dims=("site", "t")), dim="t")
    fits.where(fits.slope > 0).to_netcdf(path, encoding={"slope": {"_FillValue": -9999.0}})
    predicted = fitline.xarray.predict(xr.load_dataset(path, mask_and_scale=False), 1)
    assert predicted.isnull().values.tolist() == [False, True]


def test_fill_values_in_an_marray():
    y = pytest.importorskip("marray").numpy.asarray(Y, mask=X == 2)
    assert fit(X, make_data_array(y, _FillValue=-1)).slope == WITHOUT_ROW_2
    with pytest.raises(ValueError, match="stale"):
        fit(X, make_data_array(y, _FillValue=3))


def test_fill_values_in_a_quantity():
    metres = pytest.importorskip("pint").UnitRegistry().Quantity
    assert fit(X, make_data_array(metres(Y, "m"), _FillValue=-1)).slope == SLOPE
    with pytest.raises(ValueError, match=r"fill value 4.*stale"):
        fit(X, make_data_array(metres(Y, "m"), _FillValue=4))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("attributes", PACKINGS, ids=str)
def test_packed_numbers_are_rejected(attributes, lazy):
    packed, plain = make_data_array(Y.astype("i2"), lazy, **attributes), make_data_array(Y)
    fits = fitline.xarray.fit(X, plain, dim="t")
    for call in (
        lambda: fitline.linregress(packed, Y),
        lambda: fit(X, Y, weights=packed),
        lambda: fit_groups(X, Y, packed),
        lambda: fit(X, Y).predict(packed),
        lambda: fitline.xarray.fit(X, packed.to_dataset(name="v"), dim="t"),
        lambda: fitline.xarray.fit_rolling(X, plain, 2, dim="t", on=packed),
        lambda: fitline.xarray.predict(fits, packed),
        lambda: fitline.xarray.predict(fits.assign(slope=packed[0]), 1),
    ):
        with pytest.raises(ValueError, match=f"{next(iter(attributes))}=.*decode_cf"):
            call()


def test_the_remedy_for_packed_numbers_works():
    array = make_data_array(Y.astype("i2"), scale_factor=0.5)
    assert (
        fit(X, pytest.importorskip("xarray").decode_cf(array.to_dataset(name="v")).v).slope
        == SLOPE / 2
    )


def test_the_error_for_undecoded_dates_names_decode_cf():
    with pytest.raises(TypeError, match="decode_cf"):
        fit(make_data_array(X, units="days since 2000-01-01"), Y, x_unit="D")


@pytest.mark.parametrize("fill", [-9999, None])
def test_netcdf_with_its_decoding_off(fill):
    with pytest.importorskip("netCDF4").Dataset(uuid4().hex, "w", diskless=True) as file:
        file.createDimension("t", 6)
        variable = file.createVariable("v", "i2", ("t",), fill_value=fill)
        variable[:] = np.ma.array(Y, mask=X == 2)
        variable.set_auto_maskandscale(False)
        assert fit(X, variable).slope == WITHOUT_ROW_2
        variable.scale_factor = 0.5
        for mask, scale in [(False, False), (True, False), (False, True)]:
            variable.set_auto_mask(mask)
            variable.set_auto_scale(scale)
            with pytest.raises(ValueError, match=r"set_auto_maskandscale\(True\)"):
                fit(X, variable)
        variable.set_auto_maskandscale(True)
        assert fit(X, variable).slope == WITHOUT_ROW_2 / 2


def test_attributes_of_other_arrays():
    array = pytest.importorskip("zarr").array(replace_items(Y, 2, -1))
    array.attrs["missing_value"] = -1
    assert fit(X, array).slope == WITHOUT_ROW_2
    array.attrs["scale_factor"] = 2
    with pytest.raises(ValueError, match=r"scale_factor=2.*xarray"):
        fit(X, array)


def test_unknown_extension_types_are_rejected():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    kind = pa.opaque(pa.float64(), "cents", "bank")
    cents = pa.ExtensionArray.from_storage(kind, pa.array(Y, pa.float64()))
    unregistered = pa.field("y", pa.float64(), metadata={"ARROW:extension:name": "bank.cents"})
    table = pa.table([Y], pa.schema([unregistered]))
    for y in (
        cents,
        pa.chunked_array([cents]),
        list(cents),
        pa.ListArray.from_arrays(range(7), cents),
        pd.Series(pd.arrays.ArrowExtensionArray(cents)),
        table,
        table.to_reader(),
    ):
        with pytest.raises(TypeError, match="extension type"):
            fit(X, y)
    with pytest.raises(TypeError, match=r"extension type 'bank\.cents'"):
        fit_table(table, None, "y")
    assert fit(X, cents.cast(pa.float64())).slope == SLOPE


def test_extension_types_of_polars_are_rejected():
    pl = pytest.importorskip("polars")
    cents = pl.Series("y", Y, pl.Float64).ext.to(pl.Extension("bank.cents", pl.Float64))
    with pytest.raises(TypeError, match=r"'bank\.cents'.*\.ext\.storage\(\)"):
        fit(X, cents)
    with pytest.raises(TypeError, match=r"'bank\.cents'"):
        cents.to_frame().select(fitline.polars.fit(None, "y"))
    assert fit(X, cents.ext.storage()).slope == SLOPE


def test_known_extension_types_are_decoded():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 5, None, 0, -1, 1], pa.int8()))
    assert are_fields_identical(fit(X, flags), fit(X, [0, 1, None, 0, 1, 1]))
    months = pd.Series(pd.period_range("2024-01", periods=6, freq="M"))
    assert are_fields_identical(fit(pa.array(months), Y, x_unit="D"), fit(months, Y, x_unit="D"))
    with pytest.raises(TypeError, match="Pass the array"):
        fit(list(pa.array(months)), Y)


def test_tensors_keep_their_shape():
    pa = pytest.importorskip("pyarrow")
    cube = np.random.default_rng(0).normal(size=(3, 2, 3, 4))
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(cube)
    for axis in (0, 2, -1):
        actual = fit(None, pa.chunked_array([tensors[1:], tensors]), axis=axis)
        assert are_fields_identical(actual, fit(None, np.r_[cube[1:], cube], axis=axis))
    permuted = pa.fixed_shape_tensor(pa.float64(), [6, 4], permutation=[1, 0])
    with pytest.raises(TypeError, match="to_numpy_ndarray"):
        fit(None, pa.ExtensionArray.from_storage(permuted, tensors.storage))


@pytest.mark.parametrize(
    "kind", ["csr_matrix", "csr_array", "coo_array", "lil_matrix", "dok_array"]
)
def test_sparse_matrices_are_rejected(kind):
    matrix = getattr(pytest.importorskip("scipy.sparse"), kind)(np.c_[Y, Y])
    with pytest.raises(TypeError, match=r"sparse.*\.todense\(\)"):
        fit(X, matrix)
    assert fit(X, matrix.todense()).slope.tolist() == [SLOPE] * 2


@pytest.mark.parametrize("kind", ["bfloat16", "float8_e4m3fn", "uint4"])
def test_ml_dtypes_are_fitted(kind):
    y = Y.astype(getattr(pytest.importorskip("ml_dtypes"), kind))
    expected = fit(X, y.astype(float))
    for y_values in (y, list(y), np.ma.array(y), pytest.importorskip("dask.array").from_array(y)):
        assert are_fields_identical(fit(X, y_values), expected)
    assert fitline.linregress(X, y).slope == expected.slope
    assert (
        fitline.xarray.fit(X, make_data_array(y).to_dataset(name="v"), dim="t").v_slope
        == expected.slope
    )


@pytest.mark.parametrize("chunks", [None, {"t": 1}, {"t": 5, "lat": 1}])
def test_a_raster_with_fill_values(chunks):
    xr, rng = pytest.importorskip("xarray"), np.random.default_rng(0)
    stored = rng.integers(0, 99, (12, 3, 4)).astype("i2")
    stored[[1, 1, 7], [0, 2, 2], [0, 1, 1]] = -9999
    masked = np.ma.masked_equal(stored, -9999)
    cube = xr.DataArray(stored, dims=("t", "lat", "lon"), attrs={"_FillValue": -9999})
    cube.encoding["source"] = "raster.tif"
    cube = cube.chunk(chunks) if chunks and pytest.importorskip("dask.array") else cube
    for errors in ("independent", "ar1"):
        actual = fitline.xarray.fit(None, cube, dim="t", errors=errors)
        np.testing.assert_allclose(actual.stderr, fit(None, masked, errors=errors).stderr, 1e-13)
    windows = fitline.xarray.fit_rolling(None, cube, 4, dim="t")
    np.testing.assert_allclose(windows.slope, fitline.fit_rolling(None, masked, 4).slope, 1e-13)
    np.testing.assert_equal(fitline.standardize(cube), fitline.standardize(masked))
    np.testing.assert_equal(fit(X, Y).predict(cube), fit(X, Y).predict(masked))
    assert np.isnan(fit(X, Y).predict(cube[1, 0, 0]))
    accumulator = fitline.Accumulator()
    accumulator.update(np.arange(12), cube)
    np.testing.assert_equal(accumulator.fit().nobs, masked.count(0))


def test_extension_types_serve_as_keys():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    plain = [7, 7, 7, 5, 5, 5]
    for keys in (
        pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "id", "bank"), pa.array(plain)),
        pl.Series(plain).ext.to(pl.Extension("bank.id", pl.Int64)),
    ):
        assert are_fields_identical(fit_groups(X, Y, keys)[1], fit_groups(X, Y, plain)[1])
