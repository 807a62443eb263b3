# Which of some overlapping spans are real (docs/spans.md).

from libc.math cimport log1p


cdef inline double log_sum(double one, double other) noexcept nogil:
    return max(one, other) + log1p(exp(min(one, other) - max(one, other)))


def span_marginals(
    const double[::1] score,     # by span, in the order of their ends: the log-odds of a set with it against without
    const int32_t[::1] before,   # by span: how many end no later than it starts
    const int32_t[::1] order,    # the spans in the order of their starts
    const int32_t[::1] after,    # by span: the first place in order of one that starts no sooner than it ends
    double[::1] chance,          # by span, out: its probability, among all sets in which none overlap
):
    cdef int64_t n = score.shape[0], i
    require(before.shape[0] == order.shape[0] == after.shape[0] == chance.shape[0] == n, "an entry per span")
    check_codes(order, 0, n)
    check_codes(before, 0, n + 1)
    check_codes(after, 0, n + 1)
    cdef double[::1] forward = reals(n + 1), backward = reals(n + 1)
    forward[:] = 0
    backward[:] = 0
    with nogil:
        for i in range(n):
            forward[i + 1] = log_sum(forward[i], forward[before[i]] + score[i])
        for i in range(n - 1, -1, -1):
            backward[i] = log_sum(backward[i + 1], backward[after[order[i]]] + score[order[i]])
        for i in range(n):
            chance[i] = min(exp(forward[before[i]] + score[i] + backward[after[i]] - forward[n]), 1)
