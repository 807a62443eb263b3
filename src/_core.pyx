"""The compiled core: serial kernels that check their arguments, release the GIL and fill caller-owned arrays."""

from cython.view cimport array
from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

include "core/checks.pxi"
include "core/coding.pxi"
include "core/sweep.pxi"
include "core/narrow.pxi"
include "core/sequential.pxi"
include "core/workers.pxi"
include "core/pairs.pxi"
include "core/sets.pxi"
include "core/numbers.pxi"
include "core/marks.pxi"
include "core/words.pxi"
include "core/spans.pxi"
include "core/orders.pxi"
