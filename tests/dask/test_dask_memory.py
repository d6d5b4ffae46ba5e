"""The memory bound of a lazy cube, which docs/maps.md states."""

import tracemalloc

import numpy as np
import pytest

from dask_samples import da, dask

xr, fx = map(pytest.importorskip, ["xarray", "fitline.xarray"])

PIXEL_COUNT = 20_000


def create_chunk(step_count, block_id=None):
    return np.full((step_count, PIXEL_COUNT), block_id[0], np.float32)


@pytest.mark.parametrize(("steps_per_chunk", "chunk_count"), [(1, 400), (40, 130)])
def test_peak_memory_is_under_1_kb_per_pixel(steps_per_chunk, chunk_count):
    """A binary tree of merges exceeds this with 130 chunks."""
    chunks = (steps_per_chunk,) * chunk_count, (PIXEL_COUNT,)
    cube = da.map_blocks(create_chunk, steps_per_chunk, chunks=chunks, meta=np.empty((0, 0), "f4"))
    fits = fx.fit(None, xr.DataArray(cube, dims=("time", "pixel")), dim="time", fields=["nobs"])
    with dask.config.set(scheduler="synchronous"):
        tracemalloc.start()
        try:
            counts = fits.nobs.values
            peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (counts == steps_per_chunk * chunk_count).all()
    assert peak_bytes < 1000 * PIXEL_COUNT


@pytest.mark.parametrize("steps_per_chunk", [50, 100])
def test_all_fields_share_one_read_of_each_chunk(steps_per_chunk):
    reads = []

    def read_chunk(block, block_id=None):
        reads.append(block_id)
        return block

    cube = da.from_array(np.arange(400.0).reshape(100, 4), (steps_per_chunk, 2))
    cube = xr.DataArray(cube.map_blocks(read_chunk, meta=np.empty((0, 0))), dims=("time", "pixel"))
    assert (fx.fit(None, cube, dim="time").compute().slope == 4).all()
    assert sorted(reads) == list(np.ndindex(cube.data.numblocks))
