# How far apart two rankings are (docs/rankings.md).

def discordance(
    const int64_t[::1] indptr,  # (lists + 1,)
    const int32_t[::1] items,   # codes under n_items, each once in a list
    const double[::1] ranks,
    int64_t n_items,
    bint below,                 # whether an item that a list lacks is below all of its own, or unknown
    const int32_t[::1] one,     # (pairs,) lists
    const int32_t[::1] other,
    double[::1] distances,      # (pairs,) out
):
    """The share of the pairs of items that the two order differently. A tie in only one counts half."""
    cdef int64_t n = one.shape[0], p, at, i, j, size, longest = 0
    check_index(indptr, items, n_items)
    require(ranks.shape[0] == items.shape[0] and other.shape[0] == distances.shape[0] == n, "entries and pairs")
    check_codes(one, 0, indptr.shape[0] - 1)
    check_codes(other, 0, indptr.shape[0] - 1)
    for p in range(indptr.shape[0] - 1):
        longest = max(longest, indptr[p + 1] - indptr[p])
    cdef double[::1] place = reals(n_items + 1), x = reals(2 * longest + 1), y = reals(2 * longest + 1)
    cdef double total
    place[:] = INFINITY
    with nogil:
        for p in range(n):
            size, total = 0, 0
            for at in range(indptr[other[p]], indptr[other[p] + 1]):
                place[items[at]] = ranks[at]
            for at in range(indptr[one[p]], indptr[one[p] + 1]):
                x[size], y[size] = ranks[at], place[items[at]]
                size += below or y[size] < INFINITY
                place[items[at]] = INFINITY
            for at in range(indptr[other[p]], indptr[other[p] + 1]):
                x[size], y[size] = INFINITY, place[items[at]]
                size += below and y[size] < INFINITY
                place[items[at]] = INFINITY
            for i in range(size):
                for j in range(i):
                    total += fabs(<double>((x[i] > x[j]) - (x[i] < x[j]) - (y[i] > y[j]) + (y[i] < y[j])))
            distances[p] = total / (size * (size - 1)) if size > 1 else 0.5 * (one[p] != other[p])
