# From columns of codes to the sparse, canonical form.

ctypedef fused integer:
    int32_t
    int64_t


def extremes(const integer[::1] values, int32_t[::1] low_bits):
    """The least and the most of the values. It fills low_bits on the way."""
    cdef int64_t i
    require(low_bits.shape[0] == values.shape[0] > 0, "a place for each value")
    cdef integer least = values[0], most = values[0]
    with nogil:
        for i in range(values.shape[0]):
            least, most, low_bits[i] = min(least, values[i]), max(most, values[i]), <int32_t>values[i]
    return least, most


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
):
    cdef int64_t i, a, start, size, longest = 0, n = indptr.shape[0] - 1
    check_index(indptr, positions, key.shape[0])
    for i in range(n):
        longest = max(longest, indptr[i + 1] - indptr[i])
    cdef int64_t[::1] packed = integers(longest + CB_RANKED), ordered = integers(longest)
    with nogil:
        packed[:] = 0
        for i in range(n):
            start, size = indptr[i], indptr[i + 1] - indptr[i]
            for a in range(size):
                packed[a] = key[positions[start + a]] * <int64_t>4294967296 + positions[start + a]
            cb_sort(&packed[0], &ordered[0], size)
            for a in range(size):
                positions[start + a] = <int32_t>ordered[a]


def tally(const int32_t[::1] codes, int shift, int64_t[::1] counts):
    """counts[code >> shift] += 1 for every code."""
    cdef int64_t i
    require(0 <= shift < 32, "a shift")
    check_codes(codes, 0, <int64_t>counts.shape[0] << shift)
    with nogil:
        for i in range(codes.shape[0]):
            counts[codes[i] >> shift] += 1


def deal(
    const int32_t[::1] task,    # (n,) of some answers,
    const int32_t[::1] worker,
    const int32_t[::1] label,
    int32_t arrival,            # the first of which has this number
    int shift,                  # an answer's heap is task >> shift
    int64_t[::1] places,        # by heap, in and out: where its next answer goes
    int32_t[:, ::1] heaps,      # (all answers, 4) out: task within the heap, worker, label, arrival
):
    """The first pass of a sort by task, after which each heap fits the cache."""
    cdef int64_t i, at, n = task.shape[0]
    cdef bint valid = True
    require(worker.shape[0] == label.shape[0] == n and heaps.shape[1] == 4 and 0 <= shift < 31, "four codes an answer")
    check_codes(task, 0, <int64_t>places.shape[0] << shift)
    with nogil:
        for i in range(n):
            at = places[task[i] >> shift]
            if not 0 <= at < heaps.shape[0]:
                valid = False
                break
            places[task[i] >> shift] = at + 1
            heaps[at, 0], heaps[at, 1] = task[i] & ((1 << shift) - 1), worker[i]
            heaps[at, 2], heaps[at, 3] = label[i], arrival + <int32_t>i
    require(valid, "a heap is out of range")


def sort_heap(
    const int32_t[:, ::1] heap,  # (n, 4) from deal
    int64_t[::1] ends,           # (its tasks,) out: where each one's answers end
    int32_t[::1] worker,         # (n,) out, these three: sorted by task, worker and arrival
    int32_t[::1] label,
    int32_t[::1] arrival,
):
    """Returns how many answers repeat the task and worker of the one before them."""
    cdef int64_t i, a, size, start = 0, repeats = 0, n = heap.shape[0], n_tasks = ends.shape[0]
    cdef bint valid = True
    require(worker.shape[0] == label.shape[0] == arrival.shape[0] == n and heap.shape[1] == 4, "four codes an answer")
    cdef int64_t[::1] keys = integers(n + CB_RANKED), ordered = integers(n)
    with nogil:
        ends[:] = 0
        keys[n:] = 0
        for a in range(n):
            if 0 <= heap[a, 0] < n_tasks:
                ends[heap[a, 0]] += 1
            else:
                valid = False
    require(valid, "a code is out of range")
    with nogil:
        for i in range(n_tasks):
            size, ends[i] = ends[i], start
            start += size
        for a in range(n):
            keys[ends[heap[a, 0]]] = heap[a, 1] * <int64_t>4294967296 + a
            ends[heap[a, 0]] += 1
        start = 0
        for i in range(n_tasks):
            if ends[i] > start:
                cb_sort(&keys[start], &ordered[start], ends[i] - start)
            for a in range(start + 1, ends[i]):
                repeats += ordered[a] >> 32 == ordered[a - 1] >> 32
            start = ends[i]
        for a in range(n):
            i = <int32_t>ordered[a]
            worker[a], label[a], arrival[a] = heap[i, 1], heap[i, 2], heap[i, 3]
    return repeats
