"""The kernel checks every code, offset and bound, so that a bad one cannot crash it."""

import numpy as np
import pytest

import fitline
from fitline._engine.options import make_options
from fitline._kernel import kernel, keys, rows
from fitline._kernel.records import Column, Segments, WindowBounds
from samples import X, Y


def create_source(segments=None, *, point_axes=(0,), x_mask=None):
    return kernel.Source(Column(X, x_mask), Column(Y), None, (), point_axes, segments)


def create_output(size):
    return kernel.Output(size, make_options(fields="slope"))


def to_int32(values):
    return np.array(values, np.int32)


def to_int64(values):
    return np.array(values, np.int64)


def create_groups_job(codes=(0, 1) * 3, order=(0, 1)):
    return kernel.GroupsJob(create_source(), create_output(2), to_int32(codes), to_int64(order), 1)


def create_rolling_job(bounds):
    return kernel.RollingJob(create_source(), create_output(6), bounds)


# Each case is a function of one argument, a valid argument, and invalid ones. The valid call shows
# that the others fail by their values, and not by a changed signature.
CASES = {
    "group codes": (
        lambda codes: create_groups_job(codes=codes),
        [0, 1, 1, 0, 1, 0],
        [[0, 1, -1, 0, 1, 0], [0, 1, 2, 0, 1, 0], [0, 1]],
    ),
    "group order": (lambda order: create_groups_job(order=order), [1, 0], [[1, 1]]),
    "series count": (lambda size: kernel.SeriesJob(create_source(), create_output(size)), 1, [0]),
    "segment count": (
        lambda size: kernel.SegmentsJob(
            create_source(Segments(to_int64([0, 6]))), create_output(size)
        ),
        1,
        [0],
    ),
    "segment offsets": (
        lambda offsets: create_source(Segments(to_int64(offsets))),
        [0, 2, 4, 6],
        [[0, 7], [0, 4, 2, 6]],
    ),
    "segment rows": (
        lambda last_row: create_source(
            Segments(to_int64([0, 6]), to_int64([0, 1, 2, 3, 4, last_row]))
        ),
        5,
        [6, -1],
    ),
    "point axes": (lambda axes: create_source(point_axes=axes), (0,), [(1,)]),
    "window length": (lambda length: create_rolling_job(WindowBounds(length)), 2, [9]),
    "window starts": (
        lambda starts: create_rolling_job(WindowBounds(2, 0, to_int64(starts))),
        [0, 0, 1, 2, 3, 4],
        [[0, 0, 0, 0, 0, 0], [-1, 0, 1, 2, 3, 4]],
    ),
    "window stops": (
        lambda stops: create_rolling_job(WindowBounds(0, 2, np.arange(6), to_int64(stops))),
        [2, 3, 4, 5, 6, 6],
        [[2, 3, 4, 5, 6, 7]],
    ),
    "decay times": (
        lambda on: kernel.ExponentialJob(create_source(), create_output(6), on, 2.0),
        X,
        [X[:3]],
    ),
    "state size": (
        lambda size: kernel.merge_states([np.zeros(size)], create_output(1)),
        kernel.STATE_SIZE,
        [5],
    ),
    "degrees of freedom": (lambda df: kernel.compute_p_values(X, df, "less"), X + 1, [X[:2]]),
    "sorted codes": (
        lambda codes: rows.sort_rows(to_int32(codes), to_int64([0])),
        [0, 0],
        [[0, -1]],
    ),
    "sort order": (
        lambda order: rows.sort_rows(to_int32([0, 1]), to_int64(order)),
        [1, 0],
        [[0, 0]],
    ),
    "counted codes": (lambda codes: rows.enumerate_by_code(to_int32(codes), 2), [0, 1], [[0, 2]]),
    "counted offsets": (
        lambda offsets: rows.enumerate_by_segment(to_int64(offsets), 6),
        [0, 6],
        [[0, 9]],
    ),
    "window limits": (
        lambda limits: rows.search_limits(
            X, limits, to_int64([0, 6]), is_forward=False, inclusive=False
        ),
        X - 1,
        [X[:2]],
    ),
    "text offsets": (
        lambda offsets: keys.factorize_text(np.zeros(4, np.uint8), to_int32(offsets)),
        [0, 3, 4],
        [[0, 3, 9], [0, 9, 3]],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_invalid_indices_are_rejected(name):
    call, valid_argument, invalid_arguments = CASES[name]
    call(valid_argument)
    for argument in invalid_arguments:
        with pytest.raises((IndexError, ValueError)):
            call(argument)


def test_a_mask_of_objects_is_rejected():
    create_source(x_mask=np.zeros(6, bool))
    with pytest.raises(TypeError, match="object"):
        create_source(x_mask=np.zeros(6, object))


def test_a_list_that_grows_while_it_is_read():
    class GrowingKey:
        def __hash__(self):
            by.extend([0] * 1000)
            return 0

    by = [GrowingKey()] * 6
    assert fitline.fit_groups(X, Y, by)[1].nobs.tolist() == [6]
