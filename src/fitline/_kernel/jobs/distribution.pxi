# Student's t for arrays.


def compute_p_values(signed_t2_per_df, df, str alternative, bint logarithm=False):
    """Return the p-values, or their natural logarithms, for two arrays of one shape."""
    cdef cnp.ndarray statistics = to_double_array(signed_t2_per_df), df_array = to_double_array(df)
    result = np.empty_like(statistics)
    cdef const double* statistic_data = get_doubles(statistics)
    cdef const double* df_data = get_doubles(df_array)
    cdef double* out = get_doubles(result)
    cdef Py_ssize_t i = 0, size = cnp.PyArray_SIZE(statistics)
    cdef vec statistic, lane_df
    cdef Alternative alternative_code = ALTERNATIVES.index(alternative)
    if cnp.PyArray_SIZE(df_array) != size:
        raise ValueError("signed_t2_per_df and df must have the same size.")
    with nogil:
        while i < size:
            statistic, lane_df = (
                load_partial(statistic_data + i, size - i), load_partial(df_data + i, size - i)
            )
            store_partial(
                out + i,
                size - i,
                compute_t_log_p_value(statistic, lane_df, alternative_code)
                if logarithm
                else compute_t_p_value(statistic, lane_df, alternative_code),
            )
            i += LANES
    return unwrap_scalar(result)


def compute_t_quantiles(double level, df):
    """Return for each df the t with P(|T| < t) = level."""
    cdef cnp.ndarray df_array = to_double_array(df)
    result = np.empty_like(df_array)
    cdef const double* df_data = get_doubles(df_array)
    cdef double* out = get_doubles(result)
    cdef Py_ssize_t i = 0, size = cnp.PyArray_SIZE(df_array)
    cdef vec current, previous = splat(NAN), t = previous
    with nogil:
        while i < size:
            current = load_partial(df_data + i, size - i)
            # The fits of a batch usually have the same df.
            if not all_lanes(equal(current, previous)):
                t, previous = compute_student_quantile(level, current), current
            store_partial(out + i, size - i, t)
            i += LANES
    return unwrap_scalar(result)
