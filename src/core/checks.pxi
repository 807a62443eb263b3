# Argument checks and scratch space, shared by all kernels.

cdef extern from "core/segments.h" nogil:
    const int64_t CB_RANKED
    bint cb_within(const int32_t *codes, int64_t n, int32_t low, int64_t end)
    bint cb_ascending(const int64_t *values, int64_t n)
    void cb_sort(const int64_t *keys, int64_t *out, int64_t n)


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"kernel arguments do not fit: {what}")
    return 0


cdef inline const int32_t *first(const int32_t[::1] codes) noexcept nogil:
    return &codes[0] if codes.shape[0] else NULL


cdef int check_codes(const int32_t[::1] codes, int32_t low, int64_t end) except -1:
    # The scan is long, and must not hold up the other threads.
    cdef bint valid
    with nogil:
        valid = cb_within(first(codes), codes.shape[0], low, end)
    return require(valid, "a code is out of range")


cdef int check_segments(const int64_t[::1] indptr, int64_t n_entries) except -1:
    cdef int64_t n = indptr.shape[0]
    require(n > 0 and indptr[0] >= 0 and indptr[n - 1] <= n_entries, "segments reach past their entries")
    return require(cb_ascending(&indptr[0], n), "segments are out of order")


cdef int check_index(const int64_t[::1] indptr, const int32_t[::1] index, int64_t end) except -1:
    check_segments(indptr, index.shape[0])
    return check_codes(index[indptr[0]:indptr[indptr.shape[0] - 1]], 0, end)


cdef double[::1] reals(int64_t n):
    return array((max(n, 1),), sizeof(double), "d")


cdef int64_t[::1] integers(int64_t n):
    return array((max(n, 1),), sizeof(int64_t), "q")
