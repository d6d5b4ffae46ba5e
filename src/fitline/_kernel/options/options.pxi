# FitOptions: the one record in which options travel from a public function to the loops, and
# which a LineFit retains.

cdef enum ResultType:  # What `fit_arrays` returns, in the order of RESULT_TYPES.
    LINE_FIT_RESULT
    SCIPY_RESULT
    RESIDUALS_RESULT
    STATES_RESULT

cdef tuple RESULT_TYPES = ("LineFit", "LinregressResult", "residuals", "states")
cdef tuple NO_UNITS = ("", "", "")
cdef tuple FIELD_NAMES = FIELDS + ERROR_FIELDS["ar1"]
cdef dict FIELD_NUMBERS = {name: number for number, name in enumerate(FIELD_NAMES)}


cdef int to_field_mask(names) except -1:
    cdef int field_mask = 0
    for name in names:
        field_mask |= 1 << <int>FIELD_NUMBERS[name]
    return field_mask


cdef tuple to_field_names(int field_mask):
    cdef int field
    return tuple([FIELD_NAMES[field] for field in range(DATE_ORDER) if field_mask >> field & 1])


cdef inline void start_spec(
    FitSpec* spec, int field_mask, bint through_origin, bint omit_missing, Alternative alternative
) noexcept nogil:
    spec.field_mask, spec.through_origin, spec.omit_missing = (
        field_mask, through_origin, omit_missing
    )
    spec.alternative, spec.pass_kind, spec.min_count = alternative, REFINE, 0
    spec.known_sigmas = spec.checks_dates = False
    spec.x_factor[0], spec.x_factor[1], spec.lags = 1, 0, -1


cpdef inline object get_unit(column):
    if type(column) is not Column or (<Column>column).unit == DIMENSIONLESS:
        return ""
    return (<Column>column).unit


ctypedef struct ScalarOptions:  # The options that are not Python objects.
    FitSpec spec
    ResultType result_type
    int nan_policy
    int errors
    int closed
    int workers
    bint keepdims
    bint center
    bint include_ties
    bint weighted
    bint has_on
    bint has_window  # These three record that the keyword was passed, even as None.
    bint has_halflife
    bint has_fields
    bint has_dates
    bint partial
    bint exponential
    bint deferred  # With fields=None, windows compute the slope now and other fields when read.
    bint has_derived_fields  # Some requested field is not a field of the kernel.


@cython.final
@cython.no_gc
cdef class FitOptions:
    """The validated options of a call, which `make_options` returns. They are immutable."""

    cdef ScalarOptions scalars
    cdef tuple field_names  # This is None for the fields of a whole LineFit.
    cdef object halflife_value
    cdef readonly object x_unit
    cdef readonly object lags
    cdef readonly object min_count
    cdef readonly object window  # An int counts rows.

    # These come from the data.
    cdef readonly tuple units  # of x, y and weights
    cdef readonly object time_unit
    cdef readonly object point_weights  # A short series with known sigmas retains them for plots.

    def __init__(self, fields, **options):
        """Make the options of a LineFit that stores `fields`, such as one from a pickle."""
        self.scalars, self.units = DEFAULT_OPTIONS.scalars, NO_UNITS
        for name, value in ({"fields": fields, "partial": False} | options).items():
            self.set_option(name, value)
        self.update_spec()

    cdef FitOptions copy(self):
        cdef FitOptions copy = FitOptions.__new__(FitOptions)
        copy.scalars, copy.field_names = self.scalars, self.field_names
        copy.halflife_value, copy.x_unit, copy.lags = self.halflife_value, self.x_unit, self.lags
        copy.min_count, copy.window, copy.units = self.min_count, self.window, self.units
        copy.time_unit, copy.point_weights = self.time_unit, self.point_weights
        return copy

    cdef int set_option(self, str name, value) except -1:
        """Validate and store one option, except for the rules that involve several."""
        cdef ScalarOptions* scalars = &self.scalars
        if name is "workers":
            scalars.workers = validate_workers(value)
        elif name is "nan_policy":
            scalars.nan_policy = validate_nan_policy(value)
        elif name is "alternative":
            scalars.spec.alternative = <Alternative>validate_alternative(value)
        elif name is "through_origin":
            scalars.spec.through_origin = validate_flag(value, name)
        elif name is "keepdims":
            scalars.keepdims = validate_flag(value, name)
        elif name is "weighted":
            scalars.weighted = value
        elif name is "x_unit":
            self.x_unit = None if value is None else validate_duration(value, name)
        elif name is "min_count":
            self.min_count = None if value is None else validate_min_count(value)
        elif name is "errors":
            scalars.errors = validate_choice(
                value, ERROR_KINDS, "errors must be 'independent', 'known', 'ar1' or 'hac'."
            )
        elif name is "lags":
            self.lags = None if value is None else validate_lags(value)
        elif name is "fields":
            self.field_names = None if value is None else validate_names(value)
            scalars.partial, scalars.deferred, scalars.has_fields = value is not None, False, True
        elif name is "has_on":
            scalars.has_on = value
        elif name is "window":
            self.window, scalars.has_window = value, True
        elif name is "halflife":
            self.halflife_value = None if value is None else validate_extent(value, name)
            scalars.exponential, scalars.has_halflife = value is not None, True
        elif name is "center":
            scalars.center = validate_flag(value, name)
        elif name is "closed":
            scalars.closed = validate_choice(
                value, CLOSED_SIDES, "closed must be 'right' or 'left'."
            )
        elif name is "include_ties":
            scalars.include_ties = value
        elif name is "max_workers":  # This replaces the limit on the automatic number.
            scalars.workers = -validate_workers(value)
        elif name is "result_type":
            scalars.result_type = <ResultType><int>RESULT_TYPES.index(value)
        elif name is "partial":
            scalars.partial = value
        elif name is "exponential":
            scalars.exponential = value
        elif name is "units":
            self.units = tuple(value)
        elif name is "time_unit":
            self.time_unit = value
        elif name is "point_weights":
            self.point_weights = value
        elif (interned := sys.intern(name)) is not name:
            self.set_option(interned, value)
        else:
            raise TypeError(f"There is no option {name!r}.")
        return 0

    cdef int validate_combination(self) except -1:
        cdef const ScalarOptions* scalars = &self.scalars
        if scalars.errors == KNOWN_ERRORS and not scalars.weighted:
            raise ValueError("errors='known' needs the sigmas: pass weights=1 / sigma**2.")
        if self.lags is not None and scalars.errors != HAC_ERRORS:
            raise ValueError(
                f"lags applies only to errors='hac', and errors is {self.errors!r}. Omit lags."
            )
        if scalars.center and scalars.closed:
            raise ValueError(
                "closed='left' ends a window before its row, and center=True puts the row in its "
                "middle. Choose one."
            )
        if type(self.window) is int and (self.min_count or 0) > self.window:
            raise ValueError(
                f"min_count is {self.min_count}, above the window of {self.window} rows, so no "
                "window could have a fit. Lower min_count or widen the window."
            )
        return 0

    cdef int get_stored_fields(self) noexcept:
        """Return the mask of the kernel's fields in a whole LineFit. The others are derived."""
        cdef const ScalarOptions* scalars = &self.scalars
        cdef int field_mask = ALL_FIELDS & ~(1 << PVALUE)
        if not scalars.weighted:
            field_mask &= ~(1 << SQRT_WEIGHT)
        if not scalars.spec.through_origin:
            field_mask &= ~UNCONSTRAINED_FIELDS
        if self.window is not None:
            field_mask &= ~(1 << MISSING_COUNT)
        if scalars.errors != INDEPENDENT_ERRORS:
            field_mask |= 1 << PIVOT_STDERR
        if scalars.errors == AR1_ERRORS or scalars.errors == HAC_ERRORS:
            field_mask |= 1 << PIVOT_SHIFT
        if scalars.errors == AR1_ERRORS:
            field_mask |= 1 << DF | 1 << AUTOCORRELATION
        return field_mask

    cdef int update_spec(self) except -1:
        """Derive the rest of the FitSpec, after options have changed."""
        cdef ScalarOptions* scalars = &self.scalars
        cdef int field_mask = 1 << SLOPE
        scalars.spec.omit_missing = scalars.nan_policy == OMIT_MISSING
        scalars.spec.lags = -1 if self.lags is None else self.lags
        scalars.spec.min_count = self.min_count or 0
        scalars.has_derived_fields = False
        if scalars.result_type == SCIPY_RESULT:
            field_mask = SCIPY_FIELDS
        elif scalars.result_type == LINE_FIT_RESULT and not scalars.deferred:
            if self.field_names is None:
                field_mask = self.get_stored_fields()
            else:
                names = callbacks.get_kernel_fields(self.field_names, self.errors)
                field_mask = to_field_mask(names)
                scalars.has_derived_fields = names != self.field_names
        select_fields(&scalars.spec, scalars, field_mask)
        return 0

    def replace(self, **changes):
        """Return a copy with other options. Only single options are validated."""
        cdef FitOptions options = self.copy()
        for name, value in changes.items():
            options.set_option(name, value)
        options.update_spec()
        return options

    def __reduce__(self):
        state = (<char*>&self.scalars)[:sizeof(ScalarOptions)]
        objects = self.field_names, self.halflife_value, self.x_unit, self.lags, self.min_count
        objects += self.window, self.units, self.time_unit, self.point_weights
        return callbacks.restore_options, (state, objects)

    cdef FitOptions for_columns(self, x, y, weights):
        """Return the options with the units of the arguments, and the kind of time in x."""
        cdef FitOptions options = self
        if get_unit(x) or get_unit(y) or get_unit(weights) or self.units is not NO_UNITS:
            if self.scalars.errors == KNOWN_ERRORS:
                callbacks.validate_weight_unit(getattr(y, "unit", ""), getattr(weights, "unit", ""))
            options = self.copy()
            options.units = get_unit(x), get_unit(y), get_unit(weights)
        return options.for_x(x)

    def for_inputs(self, points):
        return self.for_columns(points.x, points.y, points.weights)

    cpdef FitOptions for_x(self, x):
        """Return the options with the kind of time in x, unless x is still on Dask."""
        if self.x_unit is None or x is None or type((<Column?>x).values) is not cnp.ndarray:
            return self
        cdef Column column = x
        cdef cnp.dtype dtype = <cnp.dtype>cnp.PyArray_DESCR(<cnp.ndarray>column.values)
        return self.for_ticks(<Py_UCS4>dtype.kind, dtype, column.calendar, column.zone)

    cpdef FitOptions for_ticks(self, kind, tick, calendar, zone=""):
        """Return the options for dates or durations that count steps of `tick` attoseconds."""
        if self.x_unit is None:
            return self
        cdef FitOptions options = self.copy()
        cdef ScalarOptions* scalars = &options.scalars
        options.time_unit, scalars.spec.x_factor[0], scalars.spec.x_factor[1] = (
            callbacks.get_time_unit(self.x_unit, kind, tick, calendar, zone)
        )
        scalars.has_dates = kind == "M"
        select_fields(&scalars.spec, scalars, scalars.spec.field_mask)
        return options

    @property
    def through_origin(self):
        return self.scalars.spec.through_origin

    @property
    def alternative(self):
        return ALTERNATIVES[<int>self.scalars.spec.alternative]

    @property
    def nan_policy(self):
        return NAN_POLICIES[self.scalars.nan_policy]

    @property
    def errors(self):
        return ERROR_KINDS[self.scalars.errors]

    @property
    def closed(self):
        return CLOSED_SIDES[self.scalars.closed]

    @property
    def result_type(self):
        return RESULT_TYPES[<int>self.scalars.result_type]

    @property
    def workers(self):
        """The number of threads, or for the automatic number, 0 or minus its limit."""
        return self.scalars.workers

    @property
    def keepdims(self):
        return self.scalars.keepdims

    @property
    def center(self):
        return self.scalars.center

    @property
    def include_ties(self):
        """Whether tied rows share one window, as in polars."""
        return self.scalars.include_ties

    @property
    def weighted(self):
        return self.scalars.weighted

    @property
    def partial(self):
        """Whether only `fields` can be read, so that no other field is derived."""
        return self.scalars.partial

    @property
    def exponential(self):
        return self.scalars.exponential

    @property
    def halflife(self):
        return to_exact_extent(self.halflife_value)

    @property
    def x_factor(self):
        """Two floats whose sum converts ticks of time to `x_unit`."""
        return self.scalars.spec.x_factor[0], self.scalars.spec.x_factor[1]

    @property
    def fields(self):
        """The names of the fields that a LineFit stores."""
        if self.field_names is None:
            return to_field_names(self.get_stored_fields())
        return self.field_names

    @property
    def computed_fields(self):
        """The names of the fields that the kernel computes, in the order of its output."""
        return to_field_names(self.scalars.spec.field_mask)

    @property
    def ordered(self):
        """Whether the errors depend on the order of the points."""
        return self.scalars.errors == AR1_ERRORS or self.scalars.errors == HAC_ERRORS

    @property
    def x_kind(self):
        """The kinds of x that the call accepts. Dates have no origin to fit a line through."""
        kinds = callbacks.XKind
        if self.scalars.result_type == RESIDUALS_RESULT:
            return kinds.NOT_DATES if self.scalars.spec.through_origin else kinds.ANY
        if self.x_unit is None:
            return kinds.NUMBERS
        return kinds.DURATIONS if self.scalars.spec.through_origin else kinds.TIMES

    @property
    def has_row_windows(self):
        """Whether windows or the half-life are numbers of rows."""
        if not self.scalars.exponential:
            return type(self.window) is int
        return type(self.halflife_value) in (int, float) and not self.scalars.has_on

    @property
    def window_min_count(self):
        return self.get_window_min_count()

    cdef double get_window_min_count(self) except -1:
        """Return the number of points under which a window is NaN, with no warning."""
        cdef double min_count = self.scalars.spec.min_count
        if self.min_count is None:
            min_count = min(self.window, 2**63) if type(self.window) is int else 2
        return max(min_count, <double>count_parameters(&self.scalars.spec))


cdef inline void select_fields(
    FitSpec* spec, const ScalarOptions* options, int field_mask
) noexcept:
    """Set the fields of `spec`, and choose the residual pass that they need."""
    cdef int errors = options.errors if field_mask & ERROR_DEPENDENT_FIELDS else INDEPENDENT_ERRORS
    spec.field_mask, spec.known_sigmas, spec.checks_dates = (
        field_mask, errors == KNOWN_ERRORS, False
    )
    if options.result_type == RESIDUALS_RESULT:
        spec.pass_kind = RESIDUALS
    elif errors == AR1_ERRORS or errors == HAC_ERRORS:
        spec.pass_kind = AR1 if errors == AR1_ERRORS else HAC
        spec.checks_dates = options.has_dates and spec.lags != 0
    else:
        spec.pass_kind = REFINE if field_mask & SSE_DEPENDENT_FIELDS else NO_PASS


cdef FitOptions make_default_options():
    cdef FitOptions options = FitOptions.__new__(FitOptions)
    start_spec(
        &options.scalars.spec, 0, through_origin=False, omit_missing=True, alternative=TWO_SIDED
    )
    options.scalars.nan_policy, options.units = OMIT_MISSING, NO_UNITS
    options.update_spec()
    return options


cdef FitOptions DEFAULT_OPTIONS = make_default_options()


cdef FitOptions complete_options(FitOptions options):
    """Apply the rules that involve several options, after `set_option` has stored each."""
    cdef ScalarOptions* scalars = &options.scalars
    cdef bint is_windowed = scalars.has_window
    if is_windowed and scalars.has_on:
        options.window = to_exact_extent(validate_extent(options.window, "window"))
    elif is_windowed:
        options.window = validate_window(options.window)
    elif scalars.has_halflife and not scalars.exponential:
        validate_extent(None, "halflife")
    options.validate_combination()
    if options.field_names is not None:
        options.field_names = callbacks.validate_fields(
            options.field_names, options.errors, is_windowed, scalars.exponential
        )
    elif scalars.has_fields:
        scalars.deferred = is_windowed or scalars.exponential
    if options.field_names is None and scalars.exponential:
        options.field_names, scalars.partial = callbacks.EXPONENTIAL_FIELDS, True
    options.update_spec()
    return options


cdef extern from "Python.h":
    enum:
        METH_FASTCALL
        METH_KEYWORDS

    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags

    object PyCFunction_New(PyMethodDef*, PyObject*)


cdef object parse_options(PyObject* module, PyObject** values, Py_ssize_t count, PyObject* names):
    """Implement `make_options(**keywords)`. A dict of the keywords would cost a small fit."""
    cdef FitOptions options = DEFAULT_OPTIONS.copy()
    cdef Py_ssize_t index
    if count:
        raise TypeError("make_options takes only keywords.")
    for index in range(0 if names == NULL else len(<tuple>names)):
        options.set_option((<tuple>names)[index], <object>values[index])
    return complete_options(options)


cdef PyMethodDef MAKE_OPTIONS
MAKE_OPTIONS.ml_name, MAKE_OPTIONS.ml_meth = "make_options", <void*>parse_options
MAKE_OPTIONS.ml_flags = METH_FASTCALL | METH_KEYWORDS
make_options = PyCFunction_New(&MAKE_OPTIONS, NULL)


def restore_options(bytes state not None, tuple objects not None):
    """Undo FitOptions.__reduce__, which serves Dask's workers and is not a stored format."""
    cdef FitOptions options = FitOptions.__new__(FitOptions)
    if len(state) != sizeof(ScalarOptions):
        raise ValueError("These options were pickled by another release of fitline.")
    memcpy(&options.scalars, <const char*>state, sizeof(ScalarOptions))
    options.field_names, options.halflife_value, options.x_unit, options.lags = objects[:4]
    options.min_count, options.window, options.units, options.time_unit = objects[4:8]
    options.point_weights = objects[8]
    return options
