"""The tables that fit_table returns."""

import numpy as np
import pytest

from fitline import SmallSampleWarning, fit_table

pd, pl, pa, pc = map(pytest.importorskip, ["pandas", "polars", "pyarrow", "pyarrow.compute"])
TEXT = pa.array(["b", "b", "a", "a", None, None])
KEYS_WITHOUT_TAKE = {
    "views": TEXT.cast(pa.string_view()),
    "runs": pc.run_end_encode(TEXT),
    "dictionaries": pa.chunked_array(
        [pc.dictionary_encode(part, null_encoding="encode") for part in (TEXT[:3], TEXT[3:])]
    ),
}


@pytest.mark.parametrize("create", [pl.DataFrame, pa.table])
def test_an_undefined_field_is_null(create):
    with pytest.warns(SmallSampleWarning):
        fits = fit_table(create({"k": [np.nan, 1, 1], "y": [5, 0, 3]}), None, ["y"], by="k")
    fits = pl.DataFrame(fits)
    assert fits.select("slope", "stderr", "nobs").rows() == [(3, None, 2), (None, None, 1)]
    assert fits.filter(pl.col("slope") > 2)["k"].to_list() == [1]
    assert fits["k"].is_nan().to_list() == [False, True]


@pytest.mark.parametrize("name", KEYS_WITHOUT_TAKE)
def test_keys_that_arrow_cannot_take_in_pandas(name):
    keys = pd.arrays.ArrowExtensionArray(KEYS_WITHOUT_TAKE[name])
    fits = fit_table(pd.DataFrame({"k": keys, "y": [0, 2, 0, 1, 0, 3]}), None, "y", by="k")
    assert fits["slope"].tolist() == [1, 2, 3]
    assert fits["k"].dtype == keys.dtype
    assert fits["k"].array.__arrow_array__().to_pylist() == ["a", "b", None]
