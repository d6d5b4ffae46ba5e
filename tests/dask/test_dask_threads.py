"""By default a Dask task uses one thread, since the scheduler already runs a task on each core."""

import numpy as np
import pytest

import fitline
from dask_samples import da, dask, dd, pd
from fitline import fit, fit_groups
from fitline._engine import callbacks

ROW_COUNT = 2_200_000  # The kernel uses one thread for fewer than 2**21 points.


@pytest.fixture
def y(monkeypatch):
    """Return a series for which a call in memory chooses a thread count, and make that an error."""

    def reject_automatic_threads(limit):
        raise AssertionError("The thread count is automatic.")

    monkeypatch.setattr(callbacks, "get_max_threads", reject_automatic_threads)
    values = np.arange(float(ROW_COUNT))
    with pytest.raises(AssertionError, match="automatic"):
        fit(None, values)
    with dask.config.set(scheduler="synchronous"):
        yield values


@pytest.mark.parametrize("errors", ["independent", "ar1"])
def test_arrays(y, errors):
    assert fit(None, da.from_array(y, chunks=-1), errors=errors).slope == 1


def test_frames(y):
    frame = dd.from_pandas(pd.DataFrame({"y": y, "key": 0}), 1)
    assert fit(frame.y, frame.y).slope == 1
    assert fit_groups(frame.y, frame.y, frame.key)[1].slope == [1]


def test_xarray(y):
    array = pytest.importorskip("xarray").DataArray(da.from_array(y, chunks=-1), dims="t")
    assert fitline.xarray.fit(None, array, dim="t").slope == 1
    assert fitline.xarray.fit_rolling(None, array, 3, dim="t", fields="slope").slope[-1] == 1
    assert fitline.xarray.detrend(None, array, dim="t")[-1] == 0
