# The fields of a fit, its options and its statuses.

cdef enum:  # The fields that any fit can have.
    SLOPE
    INTERCEPT
    RVALUE
    PVALUE
    STDERR
    INTERCEPT_STDERR
    NOBS
    X_MEAN
    Y_MEAN
    SSE
    RESIDUAL_STD
    SIGNED_T2_PER_DF  # This is r**2 / (1 - r**2) with the sign of r. The p-value follows from it.
    X_MEAN_LOW  # the digits that X_MEAN lost in rounding
    Y_MEAN_LOW
    X_STD  # the root mean square of x about its mean
    SQRT_WEIGHT  # the square root of the total weight
    # A fit through the origin also has the slope and SSE of the unconstrained line.
    UNCONSTRAINED_SLOPE
    UNCONSTRAINED_SSE
    MISSING_COUNT  # the number of points that nan_policy="omit" dropped
    FIELD_COUNT

cdef enum:  # The fields that the kernel gives only under errors that are not independent.
    PIVOT_STDERR = FIELD_COUNT  # the standard error of the height of the line, where it is least
    PIVOT_SHIFT  # the distance in x from X_MEAN to that x
    DF
    AUTOCORRELATION
    DATE_ORDER  # This holds the bits UNORDERED and TIED. Only `Output.date_order` shows it.
    FIELD_COUNT_WITH_ERRORS

FIELDS = (
    "slope", "intercept", "rvalue", "pvalue", "stderr", "intercept_stderr", "nobs", "x_mean",
    "y_mean", "sse", "residual_std", "signed_t2_per_df", "x_mean_low", "y_mean_low", "x_spread",
    "root_weight", "free_slope", "free_sse", "missing_count",
)
ERROR_FIELDS = {  # The further fields of each kind of errors, in the order of their numbers.
    "independent": (),
    "known": ("pivot_stderr",),
    "hac": ("pivot_stderr", "pivot_shift"),
    "ar1": ("pivot_stderr", "pivot_shift", "df", "autocorrelation"),
}

cdef enum:  # Sets of fields, with one bit for each.
    ALL_FIELDS = (1 << FIELD_COUNT) - 1
    SCIPY_FIELDS = (1 << NOBS) - 1
    MEAN_FIELDS = 1 << X_MEAN | 1 << Y_MEAN | 1 << X_MEAN_LOW | 1 << Y_MEAN_LOW
    UNCONSTRAINED_FIELDS = 1 << UNCONSTRAINED_SLOPE | 1 << UNCONSTRAINED_SSE
    CENTRED_FIELDS = MEAN_FIELDS | 1 << X_STD | UNCONSTRAINED_FIELDS
    MEAN_DEPENDENT_FIELDS = MEAN_FIELDS | 1 << INTERCEPT | 1 << INTERCEPT_STDERR
    SSE_DEPENDENT_FIELDS = (
        1 << PVALUE | 1 << STDERR | 1 << INTERCEPT_STDERR | 1 << SSE | 1 << RESIDUAL_STD
    )
    ERROR_MODEL_FIELDS = (1 << FIELD_COUNT_WITH_ERRORS) - (1 << FIELD_COUNT)
    ERROR_DEPENDENT_FIELDS = (
        1 << PVALUE
        | 1 << STDERR
        | 1 << INTERCEPT_STDERR
        | 1 << SIGNED_T2_PER_DF
        | ERROR_MODEL_FIELDS
    )
    SYY_DEPENDENT_FIELDS = ALL_FIELDS & ~(1 << SLOPE | 1 << NOBS | 1 << MISSING_COUNT)

cdef enum:  # The statuses, which give the reason that a fit is undefined.
    HAS_NAN
    TOO_SHORT
    SHORT_AFTER_OMITTING
    INFINITE
    VERTICAL
    TOO_SHORT_FOR_ERRORS  # The line itself is defined.
    STATUS_COUNT

cdef enum PassKind:  # The purpose of a pass over the residuals.
    NO_PASS
    REFINE  # It measures a tiny SSE again. The passes for AR1 and HAC do that as well.
    AR1
    HAC
    RESIDUALS

ctypedef struct FitSpec:  # The options that the loops need.
    PassKind pass_kind
    double lags  # HAC uses this many lags, or its default if this is negative.
    bint known_sigmas
    bint checks_dates  # The pass for AR1 or HAC also finds DATE_ORDER.
    int field_mask  # the set of fields to compute
    bint through_origin
    bint omit_missing
    Alternative alternative
    double min_count  # Fits of fewer points are NaN, with no status.
    double x_factor[2]  # x is multiplied by this pair, to turn ticks of time into units.

ctypedef struct FitVector:  # One finished fit in each lane. The integers have a bit for each lane.
    vec fields[FIELD_COUNT_WITH_ERRORS]
    int status[STATUS_COUNT]  # the lanes that have each status; set only if `failed_lanes` is not 0
    int failed_lanes  # the lanes that have any status
    int undefined_lanes  # the lanes whose fits are NaN whatever their sums

ctypedef struct SseEstimate:  # What is known of the SSE beyond the sums.
    vec relative_error  # the fraction of Syy that the summation may have added
    mask measured_mask  # In these lanes the residuals gave the SSE, as sse * 2**exponent.
    vec sse
    vec exponent


cdef inline int count_fields(int field_mask) noexcept nogil:
    cdef int count = 0
    while field_mask:
        field_mask &= field_mask - 1
        count += 1
    return count


cdef inline int count_parameters(const FitSpec* spec) noexcept nogil:
    return 1 if spec.through_origin else 2


cdef inline bint is_serial(const FitSpec* spec) noexcept nogil:
    """Return whether the errors take the points in order."""
    return spec.pass_kind == AR1 or spec.pass_kind == HAC
