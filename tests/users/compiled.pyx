cimport fitline.cython_api as api
from fitline.cython_api cimport GREATER, Result, linregress, linregress_with


def fit(const double[:] x, const double[:] y, bint omit=False):
    cdef Result r
    with nogil:
        if omit:
            linregress_with(&x[0], x.strides[0], &y[0], y.strides[0], x.shape[0], GREATER, True, &r)
        else:
            linregress(&x[0], x.strides[0], &y[0], y.strides[0], x.shape[0], &r)
    return (r.slope, r.intercept, r.rvalue, r.pvalue, r.stderr, r.intercept_stderr), r.status


def get_result_layout():
    """Return the offset and the size in bytes of each field, and of the whole struct."""
    cdef Result r
    cdef char* start = <char*>&r
    return {
        "slope": (<char*>&r.slope - start, sizeof(r.slope)),
        "intercept": (<char*>&r.intercept - start, sizeof(r.intercept)),
        "rvalue": (<char*>&r.rvalue - start, sizeof(r.rvalue)),
        "pvalue": (<char*>&r.pvalue - start, sizeof(r.pvalue)),
        "stderr": (<char*>&r.stderr - start, sizeof(r.stderr)),
        "intercept_stderr": (<char*>&r.intercept_stderr - start, sizeof(r.intercept_stderr)),
        "status": (<char*>&r.status - start, sizeof(r.status)),
        "struct": (0, sizeof(Result)),
    }


def list_statuses():
    return [
        api.OK, api.HAS_NAN, api.TOO_SHORT, api.SHORT_AFTER_OMITTING, api.INFINITE, api.VERTICAL,
        api.NO_MEMORY, api.BAD_ARGUMENT,
    ]


def list_alternatives():
    return [api.TWO_SIDED, api.LESS, api.GREATER]
