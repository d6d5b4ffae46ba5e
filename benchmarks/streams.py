"""Streams: single points against river and screamer, and chunks against NumPy."""

from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
import screamer
from river import stats

import peers
from fitline import Accumulator, GroupAccumulator, fit
from inputs import make_keys, make_line, make_noise, scale_size
from timing import Job

HALFLIFE = 60
POINT_COUNT = scale_size(20_000) + 1000
KEY_COUNT = scale_size(5000)
INITIAL_POINTS = [(9.0, 4.0), (11.0, 6.0)]  # These define the slope before the first read.

# Each `make_` function returns a call that feeds all points to one long-lived state, and returns
# the last slope. With `reads_slope`, the call also reads the slope after every point.


def make_fitline_stream(points, reads_slope, **options):
    accumulator = Accumulator(**options)

    def feed_points():
        for x, y in points:
            accumulator.update(x, y)
            if reads_slope:
                _ = accumulator.fit().slope
        return accumulator.fit().slope

    for x, y in INITIAL_POINTS:
        accumulator.update(x, y)
    return feed_points


def make_river_stream(points, reads_slope, covariance, variance):
    def feed_points():
        for x, y in points:
            covariance.update(x, y)
            variance.update(x)
            if reads_slope:
                _ = covariance.get() / variance.get()
        return covariance.get() / variance.get()

    for x, y in INITIAL_POINTS:
        covariance.update(x, y)
        variance.update(x)
    return feed_points


def make_screamer_stream(points):
    """screamer returns the slope from every update."""
    update = screamer.EwBeta(halflife=HALFLIFE)

    def feed_points():
        for x, y in points:
            slope = update(y, x)
        return slope

    return feed_points


def make_fitline_keyed_stream(points, reads_slope):
    accumulator = GroupAccumulator()

    def feed_points():
        for x, y, key in points:
            accumulator.update(x, y, key)
            if reads_slope:
                _ = accumulator.fit_group(key).slope
        return accumulator.fit_group(key).slope

    for key, (x, y) in product(range(KEY_COUNT), INITIAL_POINTS):
        accumulator.update(x, y, key)
    return feed_points


def make_river_keyed_stream(points, reads_slope):
    states = defaultdict(lambda: (stats.Cov(), stats.Var()))

    def feed_points():
        for x, y, key in points:
            covariance, variance = states[key]
            covariance.update(x, y)
            variance.update(x)
            if reads_slope:
                _ = covariance.get() / variance.get()
        return covariance.get() / variance.get()

    for key, (x, y) in product(range(KEY_COUNT), INITIAL_POINTS):
        states[key][0].update(x, y)
        states[key][1].update(x)
    return feed_points


def generate_point_jobs():
    x, y = (values.tolist() for values in make_line(POINT_COUNT))
    keyed_points = list(zip(x, y, make_keys(KEY_COUNT, POINT_COUNT).tolist(), strict=True))
    points, alpha = list(zip(x, y, strict=True)), 1 - 0.5 ** (1 / HALFLIFE)
    make_job = partial(Job, operation_count=POINT_COUNT)
    for reads_slope, suffix in ((False, ""), (True, ", and then its slope")):
        make_river = partial(make_river_stream, points, reads_slope)
        yield make_job(
            f"a point{suffix}",
            make_fitline_stream(points, reads_slope),
            {"river": make_river(stats.Cov(), stats.Var())},
        )
        yield make_job(
            f"a point with a half-life{suffix}",
            make_fitline_stream(points, reads_slope, halflife=HALFLIFE),
            {
                "river": make_river(stats.Cov(), stats.Var()),
                "river, exponential": make_river(stats.EWCov(alpha), stats.EWVar(alpha)),
                "screamer": make_screamer_stream(points),
            },
        )
        yield make_job(
            f"a point of one of 5,000 keys{suffix}",
            make_fitline_keyed_stream(keyed_points, reads_slope),
            {"river": make_river_keyed_stream(keyed_points, reads_slope)},
        )


def fit_chunks(accumulator_type, chunks, **options):
    accumulator = accumulator_type()
    for chunk in chunks:
        accumulator.update(*chunk, **options)
    return accumulator.fit()


def generate_chunk_jobs():
    # An update may only buffer its chunk, so each job has many updates and the final fit.
    chunk_count = scale_size(200)
    row_count = chunk_count * scale_size(20_000)
    columns = *make_line(row_count), make_keys(KEY_COUNT, row_count)
    chunks = list(zip(*(np.split(column, chunk_count) for column in columns), strict=True))
    yield Job(
        "20,000 rows in 5,000 keys, per chunk",
        partial(fit_chunks, GroupAccumulator, chunks),
        {"`np.bincount`": partial(peers.fit_stream_with_bincount, chunks, KEY_COUNT)},
        operation_count=chunk_count,
    )
    x, y = make_line(256 * scale_size(65_536))
    chunks = list(zip(np.split(x, 256), np.split(y, 256), strict=True))
    whole = "one fit", partial(fit, x, y)
    yield Job("256 chunks of 65,536", partial(fit_chunks, Accumulator, chunks), baseline=whole)
    frames = make_noise(64, 300, scale_size(300))
    yield Job(
        "64 frames of 300 x 300",
        partial(fit_chunks, Accumulator, list(enumerate(frames)), axis=()),
        baseline=("one fit", partial(fit, None, frames)),
    )
