# The posterior of each task's value, given answers with Student-t errors and a Student-t prior (docs/numbers.md).
# It can have a peak at any answer, so it is summed over nodes round its highest peak and round some of the answers.

cdef enum:
    MAIN = 32    # nodes round the peak,
    SIDE = 8     # and round each of up to
    ANCHORS = 6  # answers
    NODES = MAIN + SIDE * ANCHORS  # no more than CB_NODES
    STARTS = 16  # answers from which the climb to the peak may start


cdef extern from "core/numbers.h" nogil:
    double squared "cb_squared" (double error)
    void penalties "cb_penalties" (const double *, const double *, int64_t, double, const double *, int64_t, double *)
    void add_density "cb_add_density" (double, double, double, const double *, int64_t, double *)


cdef inline double two_quantile(double p) noexcept nogil:
    """Of Student's t with two degrees of freedom."""
    return (2 * p - 1) / sqrt(2 * p * (1 - p))


cdef inline void merge_nodes(const double *at, const double *weights, int64_t count, double *pairs) noexcept nogil:
    """Into pairs of a place and its weight, ascending. The main nodes ascend already, as do each anchor's."""
    cdef int64_t done, i, j, q
    for q in range(MAIN):
        pairs[2 * q], pairs[2 * q + 1] = at[q], weights[q]
    for q in range((count - MAIN) // SIDE):
        done = MAIN + q * SIDE
        i = done - 1
        for j in range(SIDE - 1, -1, -1):
            while i >= 0 and pairs[2 * i] > at[done + j]:
                pairs[2 * (i + j + 1)], pairs[2 * (i + j + 1) + 1] = pairs[2 * i], pairs[2 * i + 1]
                i -= 1
            pairs[2 * (i + j + 1)], pairs[2 * (i + j + 1) + 1] = at[done + j], weights[done + j]


def weigh_numbers(
    const int64_t[::1] indptr,   # (tasks + 1,)
    const double[::1] value,     # by answer, less its worker's bias and the prior's centre, over the prior's scale
    const double[::1] sharp,     # by answer: 1 / the scale of its error
    double tail,                 # degrees of freedom of the errors; the prior has 4
    const double[::1] levels,    # (Q,) ascending
    double[:, ::1] quantiles,    # (tasks, Q) out
    double[:, ::1] moments,      # (3, answers) out, or None: the means of u, u e and u e², with e the scaled error
    double[::1] penalty,         # by task, out: the mean of the sum of log(1 + e² / tail)
):
    """u = (tail + 1) / (tail + e²) is the weight that an answer deserves."""
    cdef int64_t n_tasks = indptr.shape[0] - 1, n_levels = levels.shape[0], t, i, q, a, n, count, n_anchors, _step
    check_segments(indptr, value.shape[0])
    require(sharp.shape[0] == value.shape[0] > 0 and tail > 0, "a scale per answer")
    require(quantiles.shape[0] == penalty.shape[0] == n_tasks and quantiles.shape[1] == n_levels, "results by task")
    require(moments is None or (moments.shape[0] == 3 and moments.shape[1] == value.shape[0]), "moments by answer")
    cdef bint teaching = moments is not None
    cdef double[NODES] at, costs, weights, density, u, e
    cdef double[2 * NODES] pairs
    cdef double[MAIN] main
    cdef double[SIDE] side
    cdef double[ANCHORS + 1] centres, widths
    cdef const double *own
    cdef const double *scale
    cdef double peak, top, total, pull, weight, first, second, below, above
    for q in range(MAIN):
        main[q] = two_quantile((q + 0.5) / MAIN)
    for q in range(SIDE):
        side[q] = two_quantile((q + 0.5) / SIDE)
    with nogil:
        for t in range(n_tasks):
            own, scale, n = &value[0] + indptr[t], &sharp[0] + indptr[t], indptr[t + 1] - indptr[t]
            count, peak, top = min(n, STARTS), 0, -INFINITY
            for q in range(count):
                at[q] = own[q * n // count]
            penalties(own, scale, n, tail, at, count, costs)
            for q in range(count):
                weight = -0.5 * (tail + 1) * costs[q] - 2.5 * log(1 + squared(at[q]) / 4)
                if weight > top:
                    peak, top = at[q], weight
            for _step in range(6):
                total = 5 / (4 + squared(peak))
                pull = -total * peak
                for i in range(n):
                    weight = scale[i] * scale[i] * (tail + 1) / (tail + squared((own[i] - peak) * scale[i]))
                    total += weight
                    pull += weight * (own[i] - peak)
                peak += pull / total
            centres[0], widths[0], n_anchors = peak, sqrt((tail + 3) / tail / total), min(n, ANCHORS)
            for q in range(MAIN):
                at[q] = peak + widths[0] * main[q]
            for a in range(n_anchors):
                centres[a + 1], widths[a + 1] = own[a * n // n_anchors], 1.5 / scale[a * n // n_anchors]
                for q in range(SIDE):
                    at[MAIN + a * SIDE + q] = centres[a + 1] + widths[a + 1] * side[q]
            count = MAIN + n_anchors * SIDE

            # A node weighs the posterior there, over the density of all nodes.
            penalties(own, scale, n, tail, at, count, costs)
            for q in range(count):
                density[q], weights[q] = 0, 1 + squared(at[q]) / 4
            for a in range(n_anchors + 1):
                add_density(centres[a], widths[a], SIDE if a else MAIN, at, count, density)
            cb_logs(weights, count)
            top, total, penalty[t] = -INFINITY, 0, 0
            for q in range(count):
                weights[q] = -2.5 * weights[q] - 0.5 * (tail + 1) * costs[q]
                top = max(top, weights[q])
            for q in range(count):
                weights[q] -= top
            cb_exps(weights, count)
            for q in range(count):
                weights[q] /= density[q]
                total += weights[q]
            for q in range(count):
                weights[q] /= total
                penalty[t] += weights[q] * costs[q]

            for i in range(n if teaching else 0):
                for q in range(count):
                    e[q] = max(-1e30, min(1e30, (own[i] - at[q]) * scale[i]))
                    u[q] = weights[q] * (tail + 1) / (tail + e[q] * e[q])
                first = second = 0
                for q in range(count):
                    first += u[q]
                    second += u[q] * e[q]
                moments[0, indptr[t] + i], moments[1, indptr[t] + i] = first, second
                moments[2, indptr[t] + i] = tail + 1 - tail * first

            if n_levels:
                merge_nodes(at, weights, count, pairs)
                q, below = 0, pairs[1] / 2  # half of a node's weight lies on each side of it
                for i in range(n_levels):
                    above = below + (pairs[2 * q + 1] + pairs[2 * q + 3]) / 2
                    while above < levels[i] and q < count - 2:
                        q, below = q + 1, above
                        above = below + (pairs[2 * q + 1] + pairs[2 * q + 3]) / 2
                    weight = max(0.0, min(1.0, (levels[i] - below) / max(above - below, 1e-300)))
                    quantiles[t, i] = pairs[2 * q] + weight * (pairs[2 * q + 2] - pairs[2 * q])
