# The entries of `linregress`, `fit` and `LineFit.predict`. They are compiled because a Python frame
# would add a quarter to a small call.

cdef FitOptions LINREGRESS_OPTIONS = DEFAULT_OPTIONS.replace(
    result_type="LinregressResult", nan_policy="propagate"
)


def linregress(
    x, y, alternative="two-sided", *, axis=0, nan_policy="propagate", keepdims=False, workers=None
):
    cdef FitOptions options = LINREGRESS_OPTIONS
    if (
        alternative is not "two-sided" or nan_policy is not "propagate" or keepdims is not False
        or workers is not None
    ):
        options = options.copy()
        options.set_option("alternative", alternative)
        options.set_option("nan_policy", nan_policy)
        options.set_option("keepdims", keepdims)
        options.set_option("workers", workers)
        options.update_spec()
    return fit_arguments(x, y, None, options, axis)


def make_fit_entry(dict defaults not None):
    """Return `fit`, which accepts the keywords in `defaults`."""

    def fit(x, y, *, axis=0, weights=None, **keywords):
        cdef FitOptions options = DEFAULT_OPTIONS
        if keywords or weights is not None:
            options = options.copy()
            options.scalars.weighted = weights is not None
            for name, value in keywords.items():
                if name not in defaults:
                    raise TypeError(f"fit() got an unexpected keyword argument {name!r}")
                options.set_option(name, value)
            complete_options(options)
        return fit_arguments(x, y, weights, options, axis)

    return fit


def predict_plain(FitStorage fit not None, x, /):
    """Return the height of one line of numbers at a number or an array of them; or else None."""
    cdef double line[PARAMETER_COUNT]
    cdef MemoryLayout layout
    cdef FitOptions options = fit._options
    if options is None or fit.shape or options.time_unit is not None:
        return None
    if isinstance(x, float) or (type(x) is int and abs(x) < scalar_power_of_two(53)):
        x = to_double_array(x)
    if type(x) is not cnp.ndarray:
        return None
    start_layout(&layout)
    set_column(&layout.columns[Y], <cnp.ndarray>x)  # The input of a line takes the place of y.
    if layout.columns[Y].format.kind in (UNREADABLE, POSITION, TICKS):
        return None
    memset(line, 0, sizeof(line))
    line[<int>LINE_SLOPE], line[<int>FACTOR] = fit.get_number(SLOPE), 1
    if not options.scalars.spec.through_origin:
        line[<int>X_PIVOT] = fit.get_number(X_MEAN)
        line[<int>X_PIVOT_LOW] = fit.get_number(X_MEAN_LOW)
        line[<int>Y_PIVOT] = fit.get_number(Y_MEAN)
        line[<int>Y_PIVOT_LOW] = fit.get_number(Y_MEAN_LOW)
    return evaluate_layout(&layout, line, count=MIN_HALF_WIDTH)
