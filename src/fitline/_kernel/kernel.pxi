# The whole kernel, lowest layer first. Each variant compiles it for one instruction set.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Occurred
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport (
    Py_TPFLAGS_BASETYPE, Py_TPFLAGS_DEFAULT, Py_TPFLAGS_HAVE_GC, PyObject, PyTypeObject, visitproc,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_GetItem
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, frexp, ldexp, pow
from libc.stdint cimport (
    INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fitline._kernel.columns cimport Column, DataLayout

import numbers
import operator
import os
import sys
from datetime import timedelta
from fractions import Fraction

import numpy as np

from fitline._kernel import records
from fitline._kernel.columns import DIMENSIONLESS

cnp.import_array()

include "math/vector.pxi"
include "math/double_double.pxi"
include "math/elementary.pxi"
include "math/student.pxi"

include "moments/moments.pxi"
include "moments/tile.pxi"
include "moments/point.pxi"
include "moments/weighted.pxi"
include "moments/speculation.pxi"
include "moments/summation.pxi"
include "moments/prepared.pxi"
include "moments/narrow.pxi"
include "moments/fields.pxi"
include "moments/finish.pxi"
include "moments/residuals.pxi"
include "moments/serial.pxi"
include "moments/ar1.pxi"
include "moments/hac.pxi"
include "moments/residual_pass.pxi"
include "moments/standard_errors.pxi"

include "options/callbacks.pxi"
include "options/validate.pxi"
include "options/options.pxi"

include "datetime_unit.pxi"
include "load/arrays.pxi"
include "load/convert.pxi"
include "load/source.pxi"
include "load/broadcast.pxi"
include "load/points.pxi"
include "load/lanes.pxi"

include "jobs/output.pxi"
include "jobs/states.pxi"
include "jobs/job.pxi"
include "jobs/threads.pxi"
include "jobs/segments.pxi"
include "jobs/series.pxi"
include "jobs/narrow_series.pxi"
include "jobs/series_job.pxi"
include "jobs/pairs.pxi"
include "jobs/one_series.pxi"
include "jobs/segments_job.pxi"
include "jobs/groups.pxi"
include "jobs/evaluate.pxi"
include "jobs/distribution.pxi"

include "windows/windows.pxi"

include "python/storage.pxi"
include "python/result.pxi"
include "python/lists.pxi"
include "python/dispatch.pxi"
include "python/route.pxi"
include "python/entries.pxi"
include "python/strided.pxi"

include "streams/streams.pxi"
