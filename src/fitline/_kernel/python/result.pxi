# The storage behind LinregressResult: a tuple of five items, with a sixth in one more slot after
# them, as in CPython's own struct sequences. An instance dictionary for the sixth would add a
# quarter to the time of a small fit.

cdef extern from "Python.h":
    enum:
        Py_T_OBJECT_EX
        Py_READONLY
        Py_tp_dealloc
        Py_tp_members
        Py_tp_new
        Py_tp_traverse

    ctypedef struct PyTupleObject:
        Py_hash_t ob_hash

    ctypedef struct PyMemberDef:
        const char* name
        int type
        Py_ssize_t offset
        int flags

    ctypedef struct PyType_Slot:
        int slot
        void* pfunc

    ctypedef struct PyType_Spec:
        const char* name
        int basicsize
        int itemsize
        unsigned int flags
        PyType_Slot* slots

    object PyType_FromSpecWithBases(PyType_Spec*, object)
    object PyType_GenericAlloc(type, Py_ssize_t)
    const char* PyUnicode_AsUTF8(object) except NULL
    void PyObject_GC_UnTrack(void*)

cdef extern from *:
    """
    #define allocate_untracked(cls, size) PyObject_GC_NewVar(PyObject, (PyTypeObject*)cls, size)
    """
    object allocate_untracked(type cls, Py_ssize_t size)

cdef enum:
    UNCOMPUTED_HASH = -1  # A tuple caches its hash.

cdef PyTypeObject* TUPLE = <PyTypeObject*>tuple
cdef PyMemberDef RESULT_MEMBERS[7]
cdef PyType_Slot RESULT_SLOTS[5]


cdef inline PyObject** get_slots(PyObject* result) noexcept:
    return <PyObject**>(<char*>result + TUPLE.tp_basicsize)


cdef inline object make_linregress_result(type cls, const FitVector* fit):
    """Make a result of six scalars. They form no cycle, so the collector does not track it."""
    result = allocate_untracked(cls, 5)
    cdef PyObject** slots = get_slots(<PyObject*>result)
    cdef int field
    (<PyTupleObject*>result).ob_hash = UNCOMPUTED_HASH
    for field in range(6):
        slots[field] = NULL
    for field in range(6):
        slots[field] = new_float64_pointer()
        set_float64_pointer(slots[field], get_first_lane(fit, field))
    return result


cdef object new_result(type cls, tuple arguments, PyObject* keywords):
    if len(arguments) != 6:
        raise TypeError("A result has six values.")
    result = PyType_GenericAlloc(cls, 5)
    (<PyTupleObject*>result).ob_hash = UNCOMPUTED_HASH
    for k in range(6):
        Py_INCREF(arguments[k])
        get_slots(<PyObject*>result)[k] = <PyObject*>arguments[k]
    return result


cdef object unpack_linregress_result(type cls, cnp.ndarray block):
    """Make a result from the six rows of `block`. They are writeable, as SciPy's arrays are."""
    cdef int field
    return new_result(cls, tuple([get_row(block, field) for field in range(6)]), keywords=NULL)


cdef int traverse_result(PyObject* result, visitproc visit, void* argument) noexcept:
    cdef PyObject* sixth = get_slots(result)[5]
    return (
        visit(<PyObject*>result.ob_type, argument)
        or (visit(sixth, argument) if sixth != NULL else 0)
        or TUPLE.tp_traverse(result, visit, argument)
    )


cdef void free_result(PyObject* result) noexcept:
    cdef PyObject* cls = <PyObject*>result.ob_type
    PyObject_GC_UnTrack(result)
    Py_XDECREF(get_slots(result)[5])
    TUPLE.tp_dealloc(result)
    Py_XDECREF(cls)


cdef object make_result_type():
    cdef PyType_Spec spec
    cdef int k
    for k in range(6):
        RESULT_MEMBERS[k].name = PyUnicode_AsUTF8(FIELDS[k])
        RESULT_MEMBERS[k].type, RESULT_MEMBERS[k].flags = Py_T_OBJECT_EX, Py_READONLY
        RESULT_MEMBERS[k].offset = TUPLE.tp_basicsize + k * sizeof(PyObject*)
    RESULT_SLOTS[0].slot, RESULT_SLOTS[0].pfunc = Py_tp_new, <void*>new_result
    RESULT_SLOTS[1].slot, RESULT_SLOTS[1].pfunc = Py_tp_traverse, <void*>traverse_result
    RESULT_SLOTS[2].slot, RESULT_SLOTS[2].pfunc = Py_tp_dealloc, <void*>free_result
    RESULT_SLOTS[3].slot, RESULT_SLOTS[3].pfunc = Py_tp_members, <void*>RESULT_MEMBERS
    spec.name, spec.slots = "fitline._kernel.LinregressBase", RESULT_SLOTS
    spec.basicsize, spec.itemsize = <int>(TUPLE.tp_basicsize + sizeof(PyObject*)), sizeof(PyObject*)
    spec.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC
    return PyType_FromSpecWithBases(&spec, tuple)


cdef int check_tuple_layout() except -1:
    """Check that the items of a tuple, and those of a result, directly follow the header."""
    sentinels = tuple([object() for _ in range(6)])
    result = RESULT_BASE(*sentinels)
    if (
        TUPLE.tp_itemsize != sizeof(PyObject*)
        or get_slots(<PyObject*>sentinels)[5] != <PyObject*>sentinels[5]
        or tuple(result) != sentinels[:5]
        or result.intercept_stderr is not sentinels[5]
    ):
        raise ImportError("This Python lays tuples out in a way that fitline does not know.")
    return 0


cdef object RESULT_BASE = make_result_type()
LinregressBase = RESULT_BASE
check_tuple_layout()
