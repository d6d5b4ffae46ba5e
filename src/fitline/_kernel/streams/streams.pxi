# The streaming state.

include "slots.pxi"
include "decay.pxi"
include "point_buffer.pxi"
include "merging.pxi"
include "scalars.pxi"
include "key_map.pxi"
include "state.pxi"
include "entries.pxi"
