"""Fits on a cluster of processes. All share one cluster, which is slow to start."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

from dask_operations import FRAME_BUILDERS, check_pairing
from dask_samples import create_merged_frame, da, dask, dd, pd
from fitline import fit, fit_groups, linregress
from oracle import ExactFit, are_fields_identical
from samples import make_noisy_line

# A cluster's monitoring takes more time than these small jobs.
NO_MONITORS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "10s",
}


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(NO_MONITORS),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with pytest.importorskip("distributed").Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.mark.parametrize("operation", FRAME_BUILDERS)
def test_rows_stay_paired_on_a_cluster(client, operation, tmp_path):
    check_pairing(FRAME_BUILDERS[operation](tmp_path), repeat_count=1)


def test_data_frame_columns_on_a_cluster(client):
    rng, (x, y) = np.random.default_rng(0), make_noisy_line(3000)
    text = rng.choice(["b", "a", "c", None], 3000)
    frame = pd.DataFrame({"x": x, "y": y, "w": rng.random(3000), "text": text})
    lazy = dd.from_pandas(frame, 7)
    fits = [fit_groups(df.x, df.y, df.text)[1] for df in (lazy[lazy.w > 0.3], frame[frame.w > 0.3])]
    assert are_fields_identical(*fits)


def test_different_chunks_on_a_cluster(client):
    x, y = make_noisy_line(5000)
    x += 1e12
    w = np.linspace(0, 1, 5000)
    lazy = da.from_array(x, chunks=700), da.from_array(y, chunks=333)
    with pytest.importorskip("distributed").get_task_stream() as stream:
        ExactFit(x, y).check(linregress(*lazy))
    assert len(stream.data) > 15
    ExactFit(x, y, w).check(fit(*lazy, weights=w))


def test_persisted_partitions_keep_their_order(client):
    df = create_merged_frame().persist()
    assert are_fields_identical(fit(None, df.y), fit(None, df.y.compute()))
    assert fit(None, create_merged_frame().set_index("k").y).slope == 2
    xy_array = create_merged_frame()[["x", "y"]].to_dask_array(lengths=True)
    assert fit(xy_array[:, 0], xy_array[:, 1]).slope == 2


def test_a_fit_survives_the_exit_of_a_worker(client, tmp_path):
    """This comes last, so that no other test waits for a new worker to import its libraries."""
    x, y = make_noisy_line(20_000)
    marker = str(tmp_path / "died")

    def exit_once(block, block_id=None):
        time.sleep(0.02)
        if block_id == (20,) and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    lazy = da.from_array(y, chunks=500).map_blocks(exit_once, meta=y[:0])
    result = fit(da.from_array(x, chunks=500), lazy)
    assert Path(marker).exists()
    assert result.nobs == len(x)
    ExactFit(x, y).check(result)
