# The window scans, lowest layer first.

include "runs.pxi"
include "tree.pxi"
include "scan.pxi"
include "summing_scan.pxi"
include "choice.pxi"
include "sliding_sums.pxi"
include "sliding_scan.pxi"
include "stepping_scan.pxi"
include "stepping_blocks.pxi"
include "rolling.pxi"
include "rolling_series.pxi"
include "exponential.pxi"
