# From columns of codes to the sparse, canonical form.

ctypedef fused integer:
    int32_t
    int64_t


def mark_values(const integer[::1] values, int64_t least, uint8_t[::1] seen):
    """seen[value - least] = 1 for every value."""
    cdef int64_t i, place
    cdef bint valid = True
    with nogil:
        for i in range(values.shape[0]):
            place = values[i] - least
            if 0 <= place < seen.shape[0]:
                seen[place] = 1
            else:
                valid = False
    require(valid, "a value is out of range")


def recode(const integer[::1] values, int64_t least, const int32_t[::1] lookup, int32_t[::1] out):
    """out = lookup[values - least], and -1 for a value outside the lookup."""
    cdef int64_t i, place
    require(out.shape[0] == values.shape[0], "one code per value")
    with nogil:
        for i in range(values.shape[0]):
            place = values[i] - least
            out[i] = lookup[place] if 0 <= place < lookup.shape[0] else -1


def group(
    const int32_t[::1] codes,  # (n,)
    int64_t[::1] indptr,       # (n_codes + 1,) out
    int32_t[::1] positions,    # (n,) out: where each code occurs, in order
):
    """A stable counting sort."""
    cdef int64_t i, size, start = 0, n = codes.shape[0]
    require(positions.shape[0] == n and indptr.shape[0] > 0, "one position per code")
    check_codes(codes, 0, indptr.shape[0] - 1)
    with nogil:
        indptr[:] = 0
        for i in range(n):
            indptr[codes[i] + 1] += 1
        for i in range(1, indptr.shape[0]):
            size = indptr[i]
            indptr[i] = start
            start += size
        for i in range(n):
            positions[indptr[codes[i] + 1]] = <int32_t>i
            indptr[codes[i] + 1] += 1


def sort_segments(
    const int64_t[::1] indptr,  # (n + 1,)
    const int32_t[::1] key,     # indexed by position
    int32_t[::1] positions,     # in and out: each segment is sorted by (key[position], position)
    int32_t[::1] sorted_key,    # out, or None: key[positions]
):
    """Returns how many entries repeat the key before them."""
    cdef int64_t i, a, start, size, longest = 0, repeats = 0, n = indptr.shape[0] - 1
    cdef bint ordered, keep = sorted_key is not None
    check_index(indptr, positions, key.shape[0])
    require(not keep or sorted_key.shape[0] == positions.shape[0], "one key per position")
    for i in range(n):
        longest = max(longest, indptr[i + 1] - indptr[i])
    cdef int64_t[::1] packed = integers(longest + CB_RANKED), spare = integers(longest)
    cdef int64_t *result
    with nogil:
        packed[:] = 0
        if keep:  # in a loop of their own, the scattered reads overlap
            for a in range(indptr[0], indptr[n]):
                sorted_key[a] = key[positions[a]]
        for i in range(n):
            start, size = indptr[i], indptr[i + 1] - indptr[i]
            for a in range(start, start + size):
                packed[a - start] = (sorted_key[a] if keep else key[positions[a]]) * <int64_t>4294967296 + positions[a]
            ordered = True
            for a in range(1, size):
                ordered &= packed[a - 1] < packed[a]
            result = &packed[0]
            if not ordered:
                result = &spare[0]
                cb_sort(&packed[0], result, size)
            for a in range(size):
                positions[start + a] = <int32_t>result[a]
                repeats += a > 0 and result[a] >> 32 == result[a - 1] >> 32
                if keep:
                    sorted_key[start + a] = <int32_t>(result[a] >> 32)
    return repeats
