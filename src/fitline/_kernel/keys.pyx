"""Loops that factorize keys.

Each gives a code for every row, numbered by first appearance, and the first row of every code.
"""

cimport cython
from cpython.datetime cimport datetime, import_datetime
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

import_datetime()

cdef extern from "math/vector.h" nogil:
    void prefetch "v_prefetch"(size_t)

cdef enum:
    BATCH = 64  # This many keys are hashed before any is looked up.
    SAMPLE = 2048  # The range of integer keys is estimated from this many rows.
    POLL_ROWS = 1 << 16  # The loops check for signals after this many rows.
    SMALL_BITS = 18  # A table of up to 2**SMALL_BITS slots spends memory to gain speed.

MAX_GROUPS = INT32_MAX - 1


cdef int raise_too_many_groups() except -1:
    raise ValueError(f"by has more than {MAX_GROUPS:,} different keys, which is the limit.")


ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t


def factorize_dense(const integer[:] values):
    """Factorize integers of a narrow range by a look-up table. Return None for others."""
    cdef Py_ssize_t i, rows = values.shape[0], step = 1 + rows // SAMPLE
    cdef int64_t minimum = values[0] if rows else 0, maximum = minimum
    for i in range(rows // step):  # A sample saves a pass over the keys.
        minimum, maximum = min(minimum, values[i * step]), max(maximum, values[i * step])
    cdef uint64_t width = <uint64_t>maximum - <uint64_t>minimum
    cdef uint64_t margin = 0 if step == 1 else width // 8 + 1024
    if width > min(<uint64_t>rows * 2 + 256, <uint64_t>INT32_MAX // 2):
        return None
    cdef uint64_t lowest = <uint64_t>minimum - margin
    cdef Py_ssize_t span = width + 1 + 2 * margin
    codes, first_rows = np.empty(len(values), np.int32), np.empty(span, np.int64)
    cdef int32_t[::1] out = codes, code_table = np.zeros(span, np.int32)
    cdef int64_t[::1] first_row_data = first_rows
    cdef int32_t count = 0
    cdef uint64_t index = 0
    cdef Py_ssize_t row, stop, start = 0
    while start < rows:
        stop = min(rows, start + 16 * POLL_ROWS)
        with nogil:
            for row in range(start, stop):
                index = <uint64_t>values[row] - lowest
                if index >= <uint64_t>span:
                    break
                if not code_table[index]:
                    first_row_data[count] = row
                    count += 1
                    code_table[index] = count
                out[row] = code_table[index] - 1
        if index >= <uint64_t>span:
            return None
        PyErr_CheckSignals()
        start = stop
    return codes, first_rows[:count]


cdef inline uint64_t mix_bits(uint64_t value) noexcept nogil:
    """Scramble a value one to one, so that the high bits depend on all of its bits."""
    value *= 0x9e3779b97f4a7c15ULL
    return (value ^ value >> 32) * 0xd6e8feb86659fd93ULL


cdef inline uint64_t hash_bytes(const uint8_t* item, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word = 0, total = 0
    cdef Py_ssize_t index
    for index in range(size // 8):
        memcpy(&word, item + 8 * index, 8)
        total = mix_bits(total ^ word)
    if size % 8:
        for index in range(size - size % 8, size):
            word = word << 8 | item[index]
        total = mix_bits(total ^ word)
    return total


cdef inline uint64_t hash_text(
    const uint8_t* item, Py_ssize_t size, uint64_t* head
) noexcept nogil:
    """Hash a text, and set `head` to its first eight bytes if it has that many.

    Two texts of up to 16 bytes are equal if their sizes, their heads and their hashes are.
    """
    cdef uint64_t word = 0, total = size
    cdef uint32_t halves[2]
    cdef Py_ssize_t index = 0
    head[0] = 0
    if size < 4:
        for index in range(size):
            word = word << 8 | item[index]
    elif size < 8:
        memcpy(halves, item, 4)
        memcpy(halves + 1, item + size - 4, 4)
        word = <uint64_t>halves[1] << 32 | halves[0]
    else:
        memcpy(head, item, 8)
        while index + 8 < size:
            memcpy(&word, item + index, 8)
            total = mix_bits(total ^ word)
            index += 8
        memcpy(&word, item + size - 8, 8)
    return mix_bits(total ^ word)


ctypedef fused offset:
    int32_t
    int64_t

ctypedef struct Items:  # Keys as bytes. They all have one size, or are delimited by offsets.
    const uint8_t* data
    Py_ssize_t count
    Py_ssize_t size
    const int32_t* narrow_offsets
    const int64_t* wide_offsets


cdef inline const uint8_t* get_item(
    const Items* items, Py_ssize_t row, Py_ssize_t* size, bint text
) noexcept nogil:
    cdef Py_ssize_t start = row * items.size
    size[0] = items.size
    if text and items.wide_offsets != NULL:
        start = items.wide_offsets[row]
        size[0] = items.wide_offsets[row + 1] - start
    elif text:
        start = items.narrow_offsets[row]
        size[0] = items.narrow_offsets[row + 1] - start
    return items.data + start


ctypedef struct Slot:
    uint64_t hash
    uint64_t head  # the first bytes of a text
    uint32_t size  # the length of a text, capped at 255
    uint32_t code  # one more than the code of the key, or zero in an empty slot


@cython.final
cdef class KeyTable:
    """An open-addressed hash table of the keys seen so far.

    A small one is at most half full, and grows fourfold. A large one is at most two thirds full,
    and doubles, so that the old and the new table together take under 120 bytes a key.
    """

    cdef object memory, first_rows
    cdef Slot* slots
    cdef int64_t* first_row_data
    cdef int bits
    cdef int64_t count
    cdef int64_t capacity  # The table must grow before it has more keys than this.

    cdef int grow(self) except -1:
        cdef Py_ssize_t i, old_size = 0 if self.memory is None else <Py_ssize_t>1 << self.bits
        cdef Slot* old = self.slots
        cdef uint64_t index
        cdef int bits = max(self.bits + 2, 8) if self.bits < SMALL_BITS else self.bits + 1
        cdef int64_t size = <int64_t>1 << bits
        cdef int64_t capacity = size // 2 if bits <= SMALL_BITS else 2 * size // 3
        if self.count > MAX_GROUPS:
            raise_too_many_groups()
        memory = np.zeros(size * (sizeof(Slot) // 8), np.int64)
        cdef int64_t[::1] words = memory
        self.slots, self.bits = <Slot*>&words[0], bits
        for i in range(old_size):
            if old[i].code:
                index = old[i].hash >> 64 - bits
                while self.slots[index].code:
                    index = (index + 1) & (size - 1)
                self.slots[index] = old[i]
        self.memory = memory  # This frees the old slots before any more memory is taken.
        first_rows = np.empty(capacity + BATCH, np.int64)
        cdef int64_t[::1] rows = first_rows
        for i in range(self.count):
            rows[i] = self.first_row_data[i]
        self.first_rows, self.first_row_data = first_rows, &rows[0]
        self.capacity = min(capacity, INT32_MAX)
        return 0

    cdef inline Py_ssize_t assign_codes(
        self, const Items* items, Py_ssize_t row, Py_ssize_t stop, int32_t* codes, bint text
    ) noexcept nogil:
        """Assign codes to the rows up to `stop`, or until it is full. Return the next row."""
        cdef uint64_t hashes[BATCH]
        cdef uint64_t heads[BATCH]
        cdef uint64_t index, last = (<uint64_t>1 << self.bits) - 1
        cdef Py_ssize_t i, count, size, other_size, other_row
        cdef const uint8_t* item
        cdef const uint8_t* other
        cdef Slot* slot
        while row < stop and self.count < self.capacity:
            count = min(<Py_ssize_t>BATCH, stop - row)
            for i in range(count):  # Hashing first lets the cache misses of the look-ups overlap.
                item = get_item(items, row + i, &size, text)
                if text:
                    hashes[i] = hash_text(item, size, &heads[i])
                else:
                    hashes[i] = hash_bytes(item, 8) if size == 8 else hash_bytes(item, size)
                prefetch(<size_t>&self.slots[hashes[i] >> 64 - self.bits])
            for i in range(count):
                item = get_item(items, row + i, &size, text)
                index = hashes[i] >> 64 - self.bits
                while True:
                    slot = &self.slots[index]
                    if not slot.code:
                        self.first_row_data[self.count] = row + i
                        self.count += 1
                        slot.hash, slot.code = hashes[i], <uint32_t>self.count
                        if text:
                            slot.head, slot.size = heads[i], <uint32_t>min(size, 255)
                        break
                    if slot.hash == hashes[i]:
                        if size <= 8 and not text:  # Such keys have equal hashes only if equal.
                            break
                        if text and size <= 16 and slot.size == size and slot.head == heads[i]:
                            break
                        other_row = self.first_row_data[slot.code - 1]
                        other = get_item(items, other_row, &other_size, text)
                        if size == other_size and memcmp(item, other, size) == 0:
                            break
                    index = index + 1 & last
                codes[row + i] = <int32_t>(slot.code - 1)
            row += count
        return row


cdef tuple factorize(const Items* items):
    codes = np.empty(items.count, np.int32)
    cdef int32_t[::1] out = codes
    cdef KeyTable table = KeyTable()
    cdef Py_ssize_t stop, row = 0
    if not items.count:
        return codes, np.empty(0, np.int64)
    while row < items.count:
        if table.count >= table.capacity:
            table.grow()
        stop = min(items.count, row + 4 * POLL_ROWS)
        with nogil:
            if items.size < 0:
                row = table.assign_codes(items, row, stop, &out[0], text=True)
            else:
                row = table.assign_codes(items, row, stop, &out[0], text=False)
        PyErr_CheckSignals()
    if table.count > MAX_GROUPS:
        raise_too_many_groups()
    return codes, table.first_rows[:table.count]


def factorize_items(const uint8_t[:, ::1] rows):
    """Factorize keys of one size, by their bytes."""
    cdef Items items
    items.count, items.size = rows.shape[0], rows.shape[1]
    items.data = &rows[0, 0] if items.count and items.size else <const uint8_t*>&items
    return factorize(&items)


cdef object sort_prefixes(const Items* items, const int64_t[::1] rows):
    """Return the integers that `factorize_text` describes, for the keys in `rows`."""
    cdef Py_ssize_t i, index, size, shared = 0
    cdef const uint8_t* first = NULL
    cdef const uint8_t* item
    prefixes = np.zeros(rows.shape[0], np.uint64)
    cdef uint64_t[::1] out = prefixes
    for i in range(rows.shape[0]):
        item, index = get_item(items, rows[i], &size, text=True), 0
        if size and first == NULL:
            first, shared = item, size
        while index < min(size, shared) and item[index] == first[index]:
            index += 1
        shared = index if size else shared  # Empty text, as under most nulls, sorts first anyway.
    for i in range(rows.shape[0]):
        item = get_item(items, rows[i], &size, text=True)
        for index in range(min(size - shared, 8)):
            out[i] |= <uint64_t>item[shared + index] << 56 - 8 * index
    return prefixes


def factorize_text(const uint8_t[::1] data, const offset[::1] offsets):
    """Factorize text that is laid out as in Arrow.

    A third result has an integer for each key: its first eight bytes after the prefix that all keys
    share. Keys whose integers differ sort as those integers do.
    """
    cdef Items items
    cdef Py_ssize_t row, count = offsets.shape[0] - 1
    cdef bint is_invalid = count < 0 or offsets[0] < 0 or offsets[count] > data.shape[0]
    for row in range(count):
        is_invalid |= offsets[row + 1] < offsets[row]
    if is_invalid:
        raise IndexError("The kernel needs offsets that rise within the text.")
    items.count, items.size, items.wide_offsets = count, -1, NULL
    items.data = &data[0] if data.shape[0] else <const uint8_t*>&items
    if offset is int64_t:
        items.wide_offsets = &offsets[0]
    else:
        items.narrow_offsets = &offsets[0]
    codes, rows = factorize(&items)
    return codes, rows, sort_prefixes(&items, rows)


def factorize_objects(objects, normalize_key):
    """Factorize hashable objects. Tuples and dates with a zone first go through `normalize_key`."""
    cdef tuple items = tuple(objects)  # A list could be lengthened by some key's __hash__.
    codes = np.empty(len(items), np.int32)
    cdef int32_t[::1] out = codes
    cdef dict code_table = {}
    cdef list first_rows = []
    cdef Py_ssize_t row
    for row, item in enumerate(items):
        if row % POLL_ROWS == 0:
            PyErr_CheckSignals()
        if type(item) is not str and (
            isinstance(item, tuple)
            or (isinstance(item, datetime) and (<datetime>item).tzinfo is not None)
        ):
            item = normalize_key(item)
        code = code_table.get(item)
        if code is None:
            if len(first_rows) >= MAX_GROUPS:
                raise_too_many_groups()
            code = code_table[item] = len(first_rows)
            first_rows.append(row)
        out[row] = code
    return codes, np.array(first_rows, np.int64)
