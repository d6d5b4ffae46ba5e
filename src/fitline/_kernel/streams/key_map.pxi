# The map from key to slot. A key's __hash__ and __eq__ can run Python code, and so let another
# thread or a signal handler in. A dict would call them again to insert or delete, so this map
# chains its entries by hash: a look-up may run Python code, but linking and unlinking never do.

cdef enum:  # An entry that has no slot has one of these as its index.
    UNASSIGNED = -1  # No update of its key has been committed.
    UNLINKED = -2  # Its key was dropped.


@cython.final
cdef class KeyEntry:
    cdef object key, key_hash
    cdef KeyEntry next_entry  # another entry with the same hash
    cdef Py_ssize_t index


cdef class KeyMap:
    """The methods must be called inside a critical section on the map."""

    cdef dict chains
    cdef uint64_t version  # This changes whenever an entry is linked or unlinked.

    def __cinit__(self):
        self.chains = {}

    @cython.final
    cdef KeyEntry find_entry(self, key, bint create):
        """Return the entry of `key`. If there is none, return a new one or None."""
        cdef KeyEntry entry
        cdef uint64_t version
        cdef object key_hash = hash(key)
        while True:
            version, entry = self.version, self.chains.get(key_hash)
            while entry is not None and not (entry.key is key or entry.key == key):
                entry = entry.next_entry
            if version == self.version:
                break
        if entry is None and create:
            entry = KeyEntry.__new__(KeyEntry)
            entry.key, entry.key_hash, entry.index = key, key_hash, UNASSIGNED
            entry.next_entry = self.chains.get(key_hash)
            self.chains[key_hash] = entry
            self.version += 1
        return entry

    @cython.final
    cdef int unlink_entry(self, KeyEntry entry) except -1:
        cdef KeyEntry previous = self.chains[entry.key_hash]
        if previous is not entry:
            while previous.next_entry is not entry:
                previous = previous.next_entry
            previous.next_entry = entry.next_entry
        elif entry.next_entry is None:
            del self.chains[entry.key_hash]
        else:
            self.chains[entry.key_hash] = entry.next_entry
        entry.index = UNLINKED
        self.version += 1
        return 0

    @cython.final
    cdef int relink_entries(self, list entries) except -1:
        """Replace the unlinked entries, so that all are linked when this returns."""
        cdef Py_ssize_t i
        cdef bint replaced = True
        while replaced:
            replaced = False
            for i in range(len(entries)):
                if (<KeyEntry?>entries[i]).index == UNLINKED:
                    entries[i] = self.find_entry((<KeyEntry>entries[i]).key, create=True)
                    replaced = True
        return 0
