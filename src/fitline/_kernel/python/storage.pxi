# The storage behind LineFit, in C so that making and reading one fit costs next to nothing.

cdef enum:
    DERIVED = -1  # This is the number of a field that the kernel does not have.
    FITTED = DATE_ORDER  # No result has DATE_ORDER, so one fit of a stream stores `fitted` there.

cdef dict STORAGE_NUMBERS = FIELD_NUMBERS | {"fitted": FITTED}

cdef DataLayout COUNTED = DataLayout(), NOT_COUNTED = DataLayout(counted=False)


cdef inline object make_read_only(values):
    if type(values) is cnp.ndarray:
        cnp.PyArray_CLEARFLAGS(<cnp.ndarray>values, cnp.NPY_ARRAY_WRITEABLE)
    return values


cdef class FitStorage:
    """The fields of some fits. One fit has them in `values`, and a batch in `block` or `cache`."""

    cdef int field_mask  # the fields that are in `values` or `block`
    cdef double values[FIELD_COUNT_WITH_ERRORS]
    cdef cnp.ndarray block  # This has a row for each field of `field_mask`.
    cdef dict cache  # the fields by name, or None if they are in `values`
    cdef tuple deferred_arguments  # a private copy of the input, for the fields not yet computed
    cdef readonly tuple shape
    """The shape of each field, which is () for one fit."""
    cdef readonly FitOptions _options
    cdef readonly object _layout
    cdef public object _probes  # Indexing caches them here.

    @classmethod
    def _from_dict(cls, dict values not None, FitOptions options not None, layout):
        """Take ownership of the dict, and make its arrays read-only."""
        return store_dict(cls, values, options, layout)

    @classmethod
    def _from_block(cls, cnp.ndarray block not None, FitOptions options not None, layout):
        """Take ownership of an array with a row for each field of `options.computed_fields`."""
        block = cnp.PyArray_FROM_OTF(block, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ALIGNED)
        if len(block) != count_fields(options.scalars.spec.field_mask):
            raise ValueError(f"The block must have a row for each of {options.computed_fields}.")
        return store_block(cls, block, options, layout)

    def _get_stored_fields(self):
        """Return the stored fields by name, without those that were derived since."""
        return {name: self.get_named_field(name) for name in self._options.fields}

    def _with_layout(self, layout):
        cdef FitStorage fits = allocate_storage(type(self), self._options, layout)
        if self.cache is None:
            return store_dict(type(self), self._get_stored_fields(), self._options, layout)
        fits.field_mask, fits.block, fits.cache = self.field_mask, self.block, self.cache
        fits.deferred_arguments, fits.shape = self.deferred_arguments, self.shape
        return fits

    def _select_fits(self, index):
        """Index each stored field. The layout of the result is valid only if that is one fit."""
        cdef DataLayout layout = <DataLayout?>self._layout
        layout = COUNTED if layout.counted and not layout.windows else NOT_COUNTED
        if (
            self.block is not None and self.deferred_arguments is None and len(self.shape) == 1
            and type(index) is int and -self.shape[0] <= index < self.shape[0]
        ):
            return self.select_fit(index % self.shape[0], layout)
        fields = {name: values[index] for name, values in self._get_stored_fields().items()}
        return store_dict(type(self), fields, self._options, layout)

    @cython.final
    cdef FitStorage select_fit(self, Py_ssize_t index, layout):
        cdef FitStorage fit = allocate_storage(type(self), self._options, layout)
        cdef char* item = cnp.PyArray_BYTES(self.block) + index * cnp.PyArray_STRIDE(self.block, 1)
        cdef int field
        for field in range(DATE_ORDER):
            if self.field_mask >> field & 1:
                fit.values[field] = (<double*>item)[0]
                item += cnp.PyArray_STRIDE(self.block, 0)
        fit.field_mask = self.field_mask
        return fit

    @cython.final
    cdef object get_named_field(self, str name):
        return self.get_field(name, STORAGE_NUMBERS.get(name, DERIVED))

    @cython.final
    cdef object get_field(self, str name, int number):
        cdef bint is_stored = number != DERIVED and self.field_mask >> number & 1
        if self.cache is None:
            if is_stored:
                return make_float64(self.values[number])
            return (
                make_float64(self.compute_p_value())
                if self.has_t_test(number)
                else self._derive(name)
            )
        value = self.cache.get(name)
        if value is not None:
            return value
        # Threads that race here each compute the field, and `setdefault` gives all the same array.
        if is_stored:
            value = get_row(self.block, count_fields(self.field_mask & (1 << number) - 1))
        elif self.deferred_arguments is not None and name in self._options.fields:
            fields = callbacks.compute_deferred(name, self._options, *self.deferred_arguments)
            for other_name, value in fields.items():
                self.cache.setdefault(other_name, make_read_only(value))
            value = fields[name]
        else:
            value = self._derive(name)
        return self.cache.setdefault(name, make_read_only(value))

    @cython.final
    cdef inline bint has_t_test(self, int number) noexcept:
        """Return whether field `number` is a p-value on the residual degrees of freedom."""
        cdef const ScalarOptions* options = &self._options.scalars
        return number == PVALUE and options.errors == INDEPENDENT_ERRORS and not options.partial

    @cython.final
    cdef double compute_p_value(self) noexcept:
        """Compute the p-value of one fit. It is not cached, so reading a fit never writes to it."""
        cdef const FitSpec* spec = &self._options.scalars.spec
        cdef vec df = splat(self.values[<int>NOBS] - count_parameters(spec))
        return get_lane(
            compute_t_p_value(splat(self.values[<int>SIGNED_T2_PER_DF]), df, spec.alternative), 0
        )

    @cython.final
    cdef inline double get_number(self, int field) except? -1:
        """Read a field of the kernel from one fit."""
        if self.cache is None and self.field_mask >> field & 1:
            return self.values[field]
        return self.get_field(FIELD_NAMES[field], field)


cdef inline FitStorage allocate_storage(type cls, FitOptions options, layout):
    cdef FitStorage fits = <FitStorage?>cls.__new__(cls)
    fits._options, fits._layout, fits.shape = options, layout, ()
    return fits


cdef FitStorage store_dict(type cls, dict values, FitOptions options, layout):
    cdef FitStorage fits = allocate_storage(cls, options, layout)
    fits.cache = values
    for value in values.values():
        if type(make_read_only(value)) is cnp.ndarray and not fits.shape:
            fits.shape = value.shape
    return fits


cdef FitStorage store_block(type cls, cnp.ndarray block, FitOptions options, layout):
    cdef FitStorage fits = allocate_storage(cls, options, layout)
    fits.block, fits.field_mask, fits.cache = block, options.scalars.spec.field_mask, {}
    fits.shape = to_shape(cnp.PyArray_DIMS(block) + 1, cnp.PyArray_NDIM(block) - 1)
    return fits


cdef inline double get_first_lane(const FitVector* fit, int field) noexcept nogil:
    return (<const double*>&fit.fields[field])[0]


cdef inline FitStorage store_lane(
    type cls, const FitVector* fit, int field_mask, FitOptions options, layout
):
    """Store the first lane of the fields in `field_mask`."""
    cdef FitStorage storage = allocate_storage(cls, options, layout)
    cdef int field
    for field in range(DATE_ORDER):
        storage.values[field] = get_first_lane(fit, field)
    storage.field_mask = field_mask
    return storage


cdef class FieldDescriptor:
    """A field of a FitStorage. One that is not stored comes from the method `_derive(name)`."""

    cdef int number
    cdef readonly str name

    def __init__(self, str name not None):
        self.number, self.name = STORAGE_NUMBERS.get(name, DERIVED), name

    def __get__(self, instance, owner):
        if instance is None:
            return self
        if not isinstance(instance, FitStorage) or (<FitStorage>instance)._options is None:
            raise TypeError(f"{self.name} belongs to a LineFit.")
        return (<FitStorage>instance).get_field(self.name, self.number)

    def __set__(self, instance, value):
        raise AttributeError(f"A fit is immutable: {self.name} cannot be set.")
