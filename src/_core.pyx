"""The compiled core: serial kernels that check their arguments, release the GIL and fill caller-owned arrays."""

from cython.view cimport array
from libc.math cimport INFINITY, exp
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

include "checks.pxi"
include "coding.pxi"
include "sweep.pxi"
include "sequential.pxi"
include "workers.pxi"
