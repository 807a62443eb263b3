# Gathers drawn marks into objects (docs/marks.md). A view is all that one worker marked on one image.
# A point is (x, y), and a box (left, top, right, bottom), whose errors are measured in its own width and height.


cdef struct Objects:  # of one image, each in the slot of one of its marks
    int64_t *size     # marks
    double *weight    # the sum of their precisions
    double *sums      # (slots, D) and of their coordinates, each times its precision
    double *centres   # (slots, D) their quotient
    int64_t *before   # the objects of a strip of x are a chain, linked both ways
    int64_t *after
    int64_t *strip
    int64_t *heads    # the first of each strip, or -1
    int64_t n_strips
    double left, per_x


cdef inline int64_t strip_at(Objects *o, double x) noexcept nogil:
    return <int64_t>max(0.0, min(o.n_strips - 1.0, (x - o.left) * o.per_x))


cdef inline void shift(Objects *o, int64_t c, const double *mark, int64_t d, double weight, int sign) noexcept nogil:
    """Puts a mark into an object, or takes it out."""
    cdef int64_t i
    if o.size[c]:
        if o.before[c] < 0:
            o.heads[o.strip[c]] = o.after[c]
        else:
            o.after[o.before[c]] = o.after[c]
        if o.after[c] >= 0:
            o.before[o.after[c]] = o.before[c]
    else:
        o.weight[c] = 0
        for i in range(d):
            o.sums[c * d + i] = 0
    o.size[c] += sign
    o.weight[c] += sign * weight
    for i in range(d):
        o.sums[c * d + i] += sign * weight * mark[i]
    if o.size[c]:
        weight = 1 / o.weight[c]
        for i in range(d):
            o.centres[c * d + i] = o.sums[c * d + i] * weight
        o.strip[c] = strip_at(o, o.centres[c * d])
        o.before[c], o.after[c] = -1, o.heads[o.strip[c]]
        if o.after[c] >= 0:
            o.before[o.after[c]] = c
        o.heads[o.strip[c]] = c


cdef inline double apart(Objects *o, int64_t c, const double *mark, int64_t d) noexcept nogil:
    """The squared distance from a mark to an object's centre."""
    cdef double *centre = o.centres + c * d
    cdef double across = (mark[0] - centre[0]) ** 2, down = (mark[1] - centre[1]) ** 2
    if d == 2:
        return across + down
    across = (across + (mark[2] - centre[2]) ** 2) / ((mark[2] - mark[0]) * (centre[2] - centre[0]))
    return across + (down + (mark[3] - centre[3]) ** 2) / ((mark[3] - mark[1]) * (centre[3] - centre[1]))


def match_marks(
    const int64_t[::1] indptr,    # (images + 1,) a segment of views for each
    const int64_t[::1] starts,    # (views + 1,) a segment of marks for each
    const double[::1] variance,   # by view: of its worker's error in one coordinate
    const double[:, ::1] marks,   # (marks, D)
    const double[::1] alone,      # by mark: the log-odds for a new object, against one with even odds and density 1
    double tail,                  # degrees of freedom of the errors
    double reach,                 # standard deviations beyond which nothing joins
    int64_t sweeps,
    int64_t[::1] found,           # by mark, in and out: its object, a slot among its image's marks, or -1 for none yet
):
    """Takes each view's marks out in turn, and puts each where it is likeliest, at most one into an object.

    An object that s of n other workers have marked has the odds (s - 1/2) / (n - s + 1) of being marked again. Marks
    propose to objects, each of which keeps the best: that is the matching which takes the best pairs first.
    """
    cdef int64_t d = marks.shape[1], n_marks = marks.shape[0], most = 1, longest = 1
    cdef int64_t t, v, m, c, s, low, n, others, suitor, best, n_free, moved, counted, _sweep
    cdef double gain, top, spread, squares, window, right, closest
    require((d == 2 or d == 4) and tail > 0 and reach > 0, "points or boxes")
    require(alone.shape[0] == found.shape[0] == n_marks and variance.shape[0] + 1 == starts.shape[0], "marks")
    check_segments(starts, n_marks)
    check_segments(indptr, variance.shape[0])
    for t in range(indptr.shape[0] - 1):
        low, n = starts[indptr[t]], starts[indptr[t + 1]] - starts[indptr[t]]
        most, longest = max(most, n), max(longest, indptr[t + 1] - indptr[t])
        for m in range(low, low + n):
            require(-1 <= found[m] < n, "an object is out of range")
    cdef int64_t[::1] whole = integers(9 * most)
    cdef double[::1] real = reals((2 * d + 2) * most), odds = reals(most + longest)
    cdef Objects o
    o.size, o.before, o.after, o.strip = &whole[0], &whole[most], &whole[2 * most], &whole[3 * most]
    o.heads, o.weight, o.sums = &whole[4 * most], &real[0], &real[2 * most]
    o.centres = &real[(d + 2) * most]
    cdef int64_t *free = &whole[5 * most]
    cdef int64_t *holder = &whole[6 * most]  # by object: the mark that it has accepted,
    cdef double *bid = &real[most]           # and at what gain
    cdef int64_t *had = &whole[7 * most]     # by mark: the size of the object that it left, and which that was
    cdef int64_t *was = &whole[8 * most]
    with nogil:
        for t in range(indptr.shape[0] - 1):
            low, n = starts[indptr[t]], starts[indptr[t + 1]] - starts[indptr[t]]
            if not n:
                continue
            o.left = right = marks[low, 0]
            for m in range(n):
                o.left, right = min(o.left, marks[low + m, 0]), max(right, marks[low + m, 0])
                o.size[m], o.heads[m], holder[m] = 0, -1, -1
            o.n_strips = 1 + n // (indptr[t + 1] - indptr[t] + 1) // 3
            o.per_x, others, n_free = o.n_strips / (right - o.left) if right > o.left else 0, 0, 0
            for v in range(indptr[t], indptr[t + 1]):
                others += starts[v + 1] == starts[v] or found[starts[v]] >= 0
                for m in range(starts[v], starts[v + 1]):
                    if found[m] >= 0:
                        shift(&o, found[m], &marks[m, 0], d, 1 / variance[v], 1)
            for c in range(n - 1, -1, -1):
                free[n_free] = c
                n_free += not o.size[c]

            counted = -1
            for _sweep in range(sweeps):
                moved = 0
                for v in range(indptr[t], indptr[t + 1]):
                    if starts[v + 1] == starts[v]:
                        continue
                    others += found[starts[v]] < 0
                    for s in range(1, min(others, n) + 1 if others != counted else 0):
                        odds[s] = log((s - 0.5) / max(others - s, 1))
                    counted, closest = others, -0.5 * d * log(variance[v])
                    for m in range(starts[v], starts[v + 1]):
                        c, found[m] = found[m], -1
                        was[m - low], had[m - low] = c, 0
                        if c >= 0:
                            shift(&o, c, &marks[m, 0], d, 1 / variance[v], -1)
                            had[m - low], free[n_free] = o.size[c], c
                            n_free += not o.size[c]
                    for m in range(starts[v], starts[v + 1]):
                        suitor = m
                        while suitor >= 0:
                            best, top = -1, alone[suitor]
                            window = reach * sqrt(2 * variance[v])
                            if d == 4:  # bounds the left edge of any box that is up to four times as wide
                                window *= 2 * (marks[suitor, 2] - marks[suitor, 0])
                            for s in range(
                                strip_at(&o, marks[suitor, 0] - window), strip_at(&o, marks[suitor, 0] + window) + 1
                            ):
                                c = o.heads[s]
                                while c >= 0:
                                    squares = apart(&o, c, &marks[suitor, 0], d)
                                    if squares < 2 * reach * reach * variance[v] and (
                                        abs(marks[suitor, 0] - o.centres[c * d]) <= window
                                    ):
                                        spread, gain = variance[v] + 1 / o.weight[c], odds[min(o.size[c], others)]
                                        squares /= spread * tail
                                        # A bound on the gain spares most of the logarithms.
                                        if gain + closest - (tail + d) * squares / (2 + squares) > top:
                                            gain -= 0.5 * d * log(spread) + 0.5 * (tail + d) * log(1 + squares)
                                            if gain > top and (holder[c] < 0 or gain > bid[c]):
                                                best, top = c, gain
                                    c = o.after[c]
                            if best < 0:
                                break
                            found[suitor], bid[best] = best, top
                            suitor, holder[best] = holder[best], suitor
                            if suitor >= 0:
                                found[suitor] = -1
                    for m in range(starts[v], starts[v + 1]):
                        if found[m] >= 0:
                            moved += found[m] != was[m - low]
                            holder[found[m]] = -1
                        else:
                            moved += had[m - low] > 0 or was[m - low] < 0
                            n_free -= 1
                            found[m] = free[n_free]
                        shift(&o, found[m], &marks[m, 0], d, 1 / variance[v], 1)
                if not moved:
                    break
