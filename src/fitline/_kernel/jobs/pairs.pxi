# Fit every x against every y. Each series of a block is prepared once, and only the cross term is
# summed for each pair. Tiles whose prepared sums are inaccurate, and all residual passes, fall back
# to the general summation.

cdef enum:
    PAIR_X_COUNT = 32  # A block has this many series of x, and `STRIP_WIDTH` series of y.
    PAIR_X_SLOTS = PAIR_X_COUNT // LANES
    PAIR_SLOTS = STRIP_WIDTH // LANES

ctypedef struct PairBlock:  # the working memory of a task
    Moments totals[PAIR_X_COUNT][PAIR_SLOTS]
    PreparedTile xs[PAIR_X_SLOTS]
    PreparedTile y
    ResidualPass residual_pass
    int fallback_lanes[PAIR_X_SLOTS][PAIR_SLOTS]  # the lanes of x whose tile is still to be added


cdef inline void sum_cross_terms(
    const PreparedTile* x, const PreparedTile* y, DoubleDouble* cross, bint weighted
) noexcept nogil:
    """Sum the products of each lane of x with all lanes of y. A missing value adds zero."""
    cdef DoubleDouble sums[LANES]
    cdef vec anchors[LANES]
    cdef const double* u_values = <const double*>x.rows
    cdef vec u, weight
    cdef Py_ssize_t row
    cdef int lane
    for lane in range(LANES):
        weight = minimum(splat(get_lane(x.approximate_weight, lane)), y.approximate_weight)
        anchors[lane] = mul(compute_anchor(mul_scalar(weight, get_lane(x.bound, lane))), y.bound)
        sums[lane] = to_dd(anchors[lane])
    for row in range(y.row_count):
        for lane in range(LANES):
            u = splat(u_values[row * LANES + lane])
            if weighted:
                add_weighted_product(&sums[lane], y.weighted_rows[row], to_dd(u), b_has_low=False)
            else:
                add_product(&sums[lane], u, y.rows[row])
    for lane in range(LANES):
        cross[lane] = remove_anchor(sums[lane], anchors[lane], pooled=False)


cdef inline void sum_paired_x(
    const PreparedTile* x, const PreparedTile* y, vec* sums
) noexcept nogil:
    """Compute the total and the squares of each lane of x, as paired with each lane of y.

    `sums` gets four blocks of LANES vectors: the high and low parts of the total, then of the
    squares.
    """
    cdef Subtotal buffer
    cdef const Subtotal* subtotal
    cdef int lane, part
    for lane in range(LANES):
        subtotal = get_paired_sums(x, y, lane, &buffer)
        sums[lane], sums[LANES + lane] = subtotal.axis.total.high, subtotal.axis.total.low
        sums[2 * LANES + lane] = subtotal.axis.squares.high
        sums[3 * LANES + lane] = subtotal.axis.squares.low
    for part in range(4):
        transpose(sums + part * LANES)


cdef inline vec count_paired_missing(
    const PreparedTile* x, const PreparedTile* y, int lane
) noexcept nogil:
    """Count the missing points of one lane of x paired with y. Weight 0 does not count as missing.
    """
    cdef vec missing_count = y.missing_count
    cdef Py_ssize_t i, row
    if get_lane(x.missing_count, lane) == 0 and all_lanes(is_zero(missing_count)):
        return missing_count
    for i in range(x.missing_counts[lane]):
        row = x.missing_rows[lane][i]
        if (<const double*>x.weights)[row * LANES + lane] == 0:
            missing_count = sub(missing_count, zero_unless(is_nan(y.weights[row]), one()))
        else:
            missing_count = add(missing_count, zero_unless(less(zero(), y.weights[row]), one()))
    return missing_count


cdef int add_pairs(
    const PreparedTile* x, const PreparedTile* y, Moments* totals, bint is_first_tile
) noexcept nogil:
    """Add the tile of each lane of x with all lanes of y to `totals`, which has stride PAIR_SLOTS.

    Return a bit mask of the lanes of x that were not added because their sums are inaccurate.
    """
    cdef DoubleDouble cross[LANES]
    cdef vec x_sums[4 * LANES]
    cdef Subtotal buffer
    cdef const Subtotal* y_sums
    cdef Moments part
    cdef Moments* moments
    cdef int lane, fallback_lanes = 0
    if y.weighted:
        sum_cross_terms(x, y, cross, weighted=True)
    else:
        sum_cross_terms(x, y, cross, weighted=False)
    if y.has_missing:
        sum_paired_x(x, y, x_sums)
    for lane in range(LANES):
        moments = &totals[lane * PAIR_SLOTS] if is_first_tile else &part
        splat_lane(&x.sums.axis, lane, &moments.x, sizeof(AxisMoments) // sizeof(vec))
        if y.has_missing:
            moments.x.total = dd(x_sums[lane], x_sums[LANES + lane])
            moments.x.squares = dd(x_sums[2 * LANES + lane], x_sums[3 * LANES + lane])
        y_sums = get_paired_sums(y, x, lane, &buffer)
        moments.count, moments.weight, moments.weight_exponent = y_sums.count, y_sums.weight, zero()
        moments.missing_count, moments.y, moments.cross = (
            count_paired_missing(x, y, lane), y_sums.axis, cross[lane]
        )
        if any_lane(
            is_nan(add(moments.cross.high, add(moments.x.squares.high, moments.y.squares.high)))
        ):
            fallback_lanes |= 1 << lane
        elif not is_first_tile:
            merge_moments(&totals[lane * PAIR_SLOTS], moments)
    return fallback_lanes


@cython.final
cdef class PairsJob(Job):
    """The series of `source` have the shape (series of x, series of y), and share any weights.

    `xs` and `ys` hold the series of one variable each, as their y, with the same weights.
    """

    cdef Source xs
    cdef Source ys
    cdef Py_ssize_t x_count
    cdef Py_ssize_t y_count
    cdef Py_ssize_t panels

    def __init__(
        self, Source source not None, Source xs not None, Source ys not None,
        Output output not None,
    ):
        cdef const Part* parts = source.layout.parts
        cdef Source side
        self.attach(source, output, parts[SERIES].size)
        self.xs, self.x_count = xs, xs.layout.parts[SERIES].size
        self.ys, self.y_count = ys, ys.layout.parts[SERIES].size
        for side in (source, xs, ys):
            if (
                not 0 < output.size == <double>self.x_count * self.y_count
                or not 0 < parts[POINTS].size == side.layout.parts[POINTS].size
                or side.layout.columns[W].present != source.layout.columns[W].present
                or side.order is not None or output.destination.spec.pass_kind > REFINE
            ):
                raise ValueError(
                    "PairsJob requires matching xs and ys, and no order of the points."
                )
        self.panels = ceil_divide(self.y_count, STRIP_WIDTH)
        self.tasks = self.panels * (ceil_divide(self.x_count, PAIR_X_COUNT))
        self.buffer_size = TILE_ROWS * STRIP_PITCH
        self.memory_size = sizeof(PairBlock)

    cdef void prepare_slot(
        self, Workspace* work, Py_ssize_t slot, Py_ssize_t rows, PreparedTile* out
    ) noexcept nogil:
        """Prepare one vector of the series that were loaded last."""
        cdef Plane planes[PLANES]
        select_lanes(planes, &work.points, 0, slot, shared_x=True, shared_weights=False)
        prepare_tile(planes, Y, rows, self.source.layout.columns[W].present, &work.scratch, out)

    cdef Region make_pair_region(
        self, const Region* xs, const Region* ys, Py_ssize_t i, Py_ssize_t slot
    ) noexcept nogil:
        """Return the region of `source` that pairs series i of `xs` with one vector of `ys`."""
        cdef Region pairs = ys[0]
        pairs.first[SERIES] += (xs.first[SERIES] + i) * self.y_count + slot * LANES
        pairs.count[SERIES] = min(ys.count[SERIES] - slot * LANES, <Py_ssize_t>LANES)
        return pairs

    cdef void add_band(
        self, Workspace* work, Region xs, Region ys, PairBlock* block
    ) noexcept nogil:
        """Add the same rows of all pairs of a block to their totals."""
        cdef Py_ssize_t i, slot, rows = ys.count[POINTS]
        cdef Py_ssize_t x_slots = ceil_divide(xs.count[SERIES], LANES)
        cdef Py_ssize_t y_slots = ceil_divide(ys.count[SERIES], LANES)
        cdef bint is_first_tile = ys.first[POINTS] == 0
        cdef Moments part
        cdef Region pairs
        work.points.planes[X].data = work.points.planes[X_LOW].data = NULL
        load_points(&self.xs.layout, &xs, &work.points, with_x=False)
        for i in range(x_slots):
            self.prepare_slot(work, i, rows, &block.xs[i])
        load_points(&self.ys.layout, &ys, &work.points, with_x=False)
        for slot in range(y_slots):
            self.prepare_slot(work, slot, rows, &block.y)
            for i in range(x_slots):
                block.fallback_lanes[i][slot] = add_pairs(
                    &block.xs[i], &block.y, &block.totals[i * LANES][slot], is_first_tile
                )
        for i in range(xs.count[SERIES]):
            for slot in range(y_slots):
                if not block.fallback_lanes[i // LANES][slot] >> i % LANES & 1:
                    continue
                pairs = self.make_pair_region(&xs, &ys, i, slot)
                sum_series_in_lanes(&self.source.layout, work, &pairs, &part, passes=NULL)
                if is_first_tile:
                    block.totals[i][slot] = part
                else:
                    merge_moments(&block.totals[i][slot], &part)

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        cdef const MemoryLayout* layout = &self.source.layout
        cdef PairBlock* block = <PairBlock*>work.memory
        cdef Moments* total
        cdef Region xs, ys, pairs
        cdef Py_ssize_t i, slot, point = 0
        xs.first[SERIES] = task // self.panels * PAIR_X_COUNT
        ys.first[SERIES] = task % self.panels * STRIP_WIDTH
        xs.count[SERIES] = min(self.x_count - xs.first[SERIES], <Py_ssize_t>PAIR_X_COUNT)
        ys.count[SERIES] = min(self.y_count - ys.first[SERIES], <Py_ssize_t>STRIP_WIDTH)
        xs.row_part = ys.row_part = SERIES
        xs.pitch = ys.pitch = STRIP_PITCH
        xs.first[POINTS] = ys.first[POINTS] = 0
        xs.count[POINTS] = ys.count[POINTS] = layout.parts[POINTS].size
        while point < ys.count[POINTS]:
            self.add_band(work, make_band(&xs, point), make_band(&ys, point), block)
            point += TILE_ROWS
            if poll(work, TILE_ROWS * PAIR_X_COUNT * STRIP_WIDTH // 4):
                return
        for i in range(xs.count[SERIES]):
            for slot in range(ceil_divide(ys.count[SERIES], LANES)):
                pairs, total = self.make_pair_region(&xs, &ys, i, slot), &block.totals[i][slot]
                if start_pass(&block.residual_pass, total, &self.output.destination.spec):
                    sum_series_in_lanes(layout, work, &pairs, total, &block.residual_pass)
                self.store_chunk_results(
                    work, 0, total, &block.residual_pass, pairs.first[SERIES], pairs.count[SERIES]
                )
