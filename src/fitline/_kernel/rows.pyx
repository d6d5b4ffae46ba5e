"""Loops that compute the row indices of groups and windows."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, nextafter
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused coordinate:
    int64_t
    double


cdef int check_offsets(const int64_t[::1] offsets, Py_ssize_t rows) except -1:
    steps = np.diff(offsets)
    if not len(offsets) or offsets[0] != 0 or offsets[len(steps)] != rows or (steps < 0).any():
        raise IndexError(f"The kernel needs non-decreasing offsets from 0 to {rows}.")
    return 0


def count_group_rows(const int32_t[::1] codes, Py_ssize_t groups):
    """Return how many rows have each code. np.bincount would first copy the codes."""
    cdef Py_ssize_t row
    cdef uint32_t code = 0
    sizes = np.zeros(groups, np.int64)
    cdef int64_t[::1] counts = sizes
    with nogil:
        for row in range(codes.shape[0]):
            code = <uint32_t>codes[row]
            if code >= groups:
                break
            counts[code] += 1
    if codes.shape[0] and code >= groups:
        raise IndexError(f"The kernel needs codes from 0 to under {groups}.")
    return sizes


def sort_rows(const int32_t[::1] codes, order):
    """Return the offsets and rows of the groups whose codes are in `order`. The sort is stable."""
    cdef Py_ssize_t row, groups = len(order)
    counts = count_group_rows(codes, groups)
    offsets = np.zeros(groups + 1, np.int64)
    np.cumsum(counts[order], out=offsets[1:])
    starts = np.full(groups, -1, np.int64)
    starts[order] = offsets[:groups]
    if offsets[groups] != codes.shape[0] or (starts < 0).any():
        raise IndexError(f"The kernel needs codes from 0 to under {groups}, and their order.")
    rows = np.empty(codes.shape[0], np.int64)
    cdef int64_t[::1] out = rows, cursors = starts
    with nogil:
        for row in range(codes.shape[0]):
            out[cursors[codes[row]]] = row
            cursors[codes[row]] += 1
    return offsets, rows


def enumerate_by_code(const int32_t[::1] codes, Py_ssize_t groups):
    """Count for each row the earlier rows with its code."""
    indices = np.empty(codes.shape[0], np.float64)
    cdef double[::1] out = indices, running_counts = np.zeros(groups, np.float64)
    cdef Py_ssize_t row
    for row in range(codes.shape[0]):
        if <uint32_t>codes[row] >= groups:
            raise IndexError(f"The kernel needs codes from 0 to under {groups}.")
        out[row] = running_counts[codes[row]]
        running_counts[codes[row]] += 1
    return indices


def enumerate_by_segment(const int64_t[::1] offsets, Py_ssize_t rows):
    """Number the rows 0, 1, 2, ... within each segment."""
    check_offsets(offsets, rows)
    indices = np.empty(rows, np.float64)
    cdef double[::1] out = indices
    cdef Py_ssize_t segment, row
    with nogil:
        for segment in range(offsets.shape[0] - 1):
            for row in range(offsets[segment], offsets[segment + 1]):
                out[row] = row - offsets[segment]
    return indices


cdef inline bint precedes(coordinate value, coordinate limit, bint inclusive) noexcept nogil:
    return value < limit if inclusive else value <= limit


def search_limits(
    const coordinate[::1] values, const coordinate[::1] limits, const int64_t[::1] offsets, *,
    bint is_forward, bint inclusive,
):
    """Return for each row the first index of its segment whose value exceeds the row's limit.

    With `inclusive`, a value equal to the limit counts too. The index is at most the row's own; or,
    if `is_forward`, at least the next one. Also return the maximum number of rows between the two.
    The search takes linear time for sorted values and limits, and stays in bounds for any.
    """
    check_offsets(offsets, values.shape[0])
    if limits.shape[0] != values.shape[0]:
        raise IndexError("Each row needs one limit.")
    result = np.empty(values.shape[0], np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t segment, row, cursor, start, stop, advance, k, max_distance = 0
    cdef coordinate limit
    with nogil:
        for segment in range(offsets.shape[0] - 1):
            start = cursor = offsets[segment]
            stop = offsets[segment + 1]
            for row in range(start, stop):
                limit = limits[row]
                if row > start and limit < limits[row - 1]:
                    while cursor > start and not precedes(values[cursor - 1], limit, inclusive):
                        cursor -= 1
                advance = 4
                # Counting four values at a time avoids a branch that uneven values mispredict.
                while advance == 4 and cursor + 4 <= stop:
                    advance = 0
                    for k in range(4):
                        advance += precedes(values[cursor + k], limit, inclusive)
                    cursor += advance
                while advance == 4 and cursor < stop and precedes(values[cursor], limit, inclusive):
                    cursor += 1
                out[row] = max(cursor, row + 1) if is_forward else min(cursor, row)
                max_distance = max(
                    max_distance, out[row] - row - 1 if is_forward else row - out[row]
                )
    return result, max_distance


cdef inline double compute_ulp(double value, double epsilon) noexcept nogil:
    """Return the spacing at `value` of the float type whose machine epsilon is `epsilon`."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits &= <uint64_t>0x7FF << 52
    memcpy(&value, &bits, 8)
    return value * epsilon


cdef double find_grid_step(const double *values, Py_ssize_t row_count) noexcept nogil:
    """Return the smallest difference of neighbours that exceeds float64 rounding, or infinity."""
    cdef double step = INFINITY, difference
    cdef Py_ssize_t row
    for row in range(1, row_count):
        difference = values[row] - values[row - 1]
        if difference < step and difference > 4 * DBL_EPSILON * fabs(values[row]):
            step = difference
    return step


cdef double compute_step_error(
    const double *values, Py_ssize_t row_count, double epsilon
) noexcept nogil:
    """Bound the error that each step of a generated grid adds. `row_count` must be at least 2.

    np.arange rounds its step to the spacing of floats at its start, and multiplies that. A float32
    grid is usually rounded from float64, so its own epsilon counts only if it has that form.
    """
    cdef double first = values[0], last = values[row_count - 1]
    cdef double magnitude = max(fabs(first), fabs(last))
    if fabs(first + (row_count - 1) * (values[1] - first) - last) <= 2 * epsilon * magnitude:
        return DBL_EPSILON * magnitude + compute_ulp(max(fabs(first), fabs(values[1])), epsilon)
    return DBL_EPSILON * magnitude


def compute_float_limits(
    const double[::1] values, const int64_t[::1] offsets, double shift, *, double window,
    double epsilon, bint inclusive,
):
    """Return values + shift as limits for `search_limits`, moved by the rounding tolerance.

    A value within the tolerance of an edge then compares as equal to that edge. `epsilon` is that
    of the column's own dtype. The tolerance is the larger of two bounds:

    - Typed decimals are each half an ulp off. This bound stays under one ulp and under half the
      local spacing, so that exact values in adjacent floats remain distinct.
    - A generated grid has the rounding of its start, and an error for each step in the window.
      This bound stays under a sixteenth of the smallest step of the segment.
    """
    check_offsets(offsets, values.shape[0])
    result = np.empty(values.shape[0], np.float64)
    cdef double[::1] limits = result
    cdef Py_ssize_t segment, row, start, stop
    cdef double value, spacing, step, drift, magnitude, typed_error, grid_error, tolerance, limit
    cdef double direction = -1 if inclusive else 1
    with nogil:
        for segment in range(offsets.shape[0] - 1):
            start, stop = offsets[segment], offsets[segment + 1]
            step = find_grid_step(&values[start], stop - start) if stop > start else INFINITY
            spacing, drift = INFINITY, 0
            if step < INFINITY:
                drift = (2 + window / step) * compute_step_error(
                    &values[start], stop - start, epsilon
                ) + epsilon * (fabs(values[start]) + 2 * window)
                magnitude = max(fabs(values[start]), fabs(values[stop - 1]))
                if drift + 2 * epsilon * magnitude <= min(step / 16, window / 4):
                    # No cap applies, so the general loop would give these values. This vectorizes.
                    for row in range(start, stop):
                        tolerance = drift + 2 * epsilon * fabs(values[row])
                        limits[row] = values[row] + (shift + direction * tolerance)
                    continue
            else:
                step = 0
            for row in range(start, stop):
                value = values[row]
                if row + 1 < stop and values[row + 1] > value:
                    spacing = values[row + 1] - value
                typed_error = compute_ulp(value, epsilon) + compute_ulp(value + shift, epsilon)
                typed_error = 0.499 * min(typed_error, spacing)
                grid_error = min(drift + 2 * epsilon * fabs(value), step / 16)
                tolerance = min(max(typed_error, grid_error), window / 4)
                limit = value + (shift + direction * tolerance)
                # Rounding the limit outwards would widen a tolerance that is under a few ulps.
                if tolerance < 2 * DBL_EPSILON * fabs(limit):
                    if direction * (limit - value - shift) > tolerance:
                        limit = nextafter(limit, -direction * INFINITY)
                limits[row] = limit
    return result
