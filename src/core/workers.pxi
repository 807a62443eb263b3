# The workers' step of Consensus (docs/consensus.md). V is the number of labels that name a class.
# Worker k gives label v to a task of class j with odds exp(pattern[v, j] + skill[k] [v names j] + bias[k, v]
# + quirk[k, v, j]). traits[k] holds the skill and then the V biases. Among grades, near[v, j] takes the place of
# [v names j].

cdef extern from "core/special.h" nogil:
    void cb_exps(double *x, int64_t n)
    void cb_logs(double *x, int64_t n)


cdef inline double limited(double step) noexcept nogil:
    return max(-1.0, min(1.0, step))


cdef inline void normalise_columns(double *p, double *sums, int64_t n_votes, int64_t width) noexcept nogil:
    cdef int64_t v, j
    for j in range(width):
        sums[j] = p[j]
    for v in range(1, n_votes):
        for j in range(width):
            sums[j] += p[v * width + j]
    for j in range(width):
        sums[j] = 1 / sums[j]
    for v in range(n_votes):
        for j in range(width):
            p[v * width + j] *= sums[j]


def refit_workers(
    const double[:, :, ::1] counts,  # (K, L, J) expected answers
    const double[::1] members,       # (K,) how many workers have these counts each; several keep to the means
    const int32_t[::1] votes,        # (V,) the labels that name a class,
    const int32_t[::1] named,        # (V,) and that class
    const double[:, ::1] pattern,    # (V, J)
    const double[:, ::1] means,      # (K, 1 + V) of the traits' prior
    const double[::1] precisions,    # (3,) of the prior on skill, bias and quirk
    double[:, ::1] traits,           # (K, 1 + V) in and out
    double[:, :, ::1] quirks,        # (K, V, J) in and out, or None
    double[:, ::1] information,      # (K, 1 + V) out: the curvature of the log-likelihood in each trait
    double[:, ::1] working,          # (K, 1 + V) out: its slope + information * trait
    double[:, :, ::1] crowd,         # (2, V, J), added to: the slope and curvature in the pattern
    double[:, :, ::1] table,         # (K, L, J) out, in the rows of votes: log-probabilities
    const double[:, ::1] near=None,  # (V, J)
):
    """One Newton step for each worker's skill, then biases, then quirks, none longer than 1.

    Biases and quirks step with twice the diagonal curvature, which bounds the full one.
    Returns the quirks' sum of squares and their effective number.
    """
    cdef int64_t n = counts.shape[0], width = counts.shape[2], n_votes = votes.shape[0], cells = n_votes * width
    cdef bint quirky = quirks is not None, graded = near is not None
    require(cells > 0 and named.shape[0] == pattern.shape[0] == crowd.shape[1] == n_votes, "votes")
    require(pattern.shape[1] == crowd.shape[2] == table.shape[2] == width, "classes")
    require(table.shape[1] == counts.shape[1] and crowd.shape[0] == 2 and precisions.shape[0] == 3, "labels")
    require(means.shape[0] == traits.shape[0] == information.shape[0] == working.shape[0] == n, "workers")
    require(table.shape[0] == members.shape[0] == n, "a matrix per worker")
    require(means.shape[1] == traits.shape[1] == information.shape[1] == working.shape[1] == 1 + n_votes, "traits")
    require(not quirky or (quirks.shape[0] == n and quirks.shape[1] == n_votes and quirks.shape[2] == width), "quirks")
    require(not graded or (near.shape[0] == n_votes and near.shape[1] == width), "nearness")
    check_codes(votes, 0, counts.shape[1])
    check_codes(named, 0, width)
    cdef double[::1] buffer = reals(2 * cells + 3 * width)
    cdef double *p = &buffer[0]
    cdef double *steps = p + cells
    cdef double *given = steps + cells
    cdef double *right = given + width
    cdef double *sums = right + width
    cdef int64_t k, v, j, at
    cdef double slope, curve, step, centre, squares = 0, effective = 0, spread = n_votes / max(n_votes - 1.0, 1.0)
    cdef double firm[3]
    with nogil:
        for k in range(n):
            for at in range(3):
                firm[at] = precisions[at] if members[k] == 1 else 1e30
            for j in range(width):
                given[j] = right[j] = 0
            for v in range(n_votes):
                for j in range(width):
                    p[v * width + j] = pattern[v, j] + traits[k, 1 + v] + (quirks[k, v, j] if quirky else 0)
                    given[j] += counts[k, votes[v], j]
                if graded:
                    for j in range(width):
                        p[v * width + j] += traits[k, 0] * near[v, j]
                else:
                    p[v * width + named[v]] += traits[k, 0]
            cb_exps(p, cells)
            normalise_columns(p, sums, n_votes, width)

            slope = curve = 0
            for v in range(n_votes):
                if graded:
                    for j in range(width):
                        right[j] += p[v * width + j] * near[v, j]
                        curve += given[j] * p[v * width + j] * near[v, j] * near[v, j]
                        slope += counts[k, votes[v], j] * near[v, j]
                else:
                    right[named[v]] += p[v * width + named[v]]
                    slope += counts[k, votes[v], named[v]]
            for j in range(width):
                slope -= given[j] * right[j]
                curve += given[j] * right[j] * ((not graded) - right[j])
            curve = max(curve, 0.0)
            information[k, 0], working[k, 0] = curve, slope + curve * traits[k, 0]
            step = limited((slope - firm[0] * (traits[k, 0] - means[k, 0])) / (curve + firm[0]))
            traits[k, 0] += step
            if graded:
                for v in range(n_votes):
                    for j in range(width):
                        steps[v * width + j] = step * near[v, j]
                cb_exps(steps, cells)
                for at in range(cells):
                    p[at] *= steps[at]
            else:
                step = exp(step)
                for v in range(n_votes):
                    p[v * width + named[v]] *= step
            normalise_columns(p, sums, n_votes, width)

            centre = 0
            for v in range(n_votes):
                slope = curve = 0
                for j in range(width):
                    at = v * width + j
                    slope += counts[k, votes[v], j] - given[j] * p[at]
                    curve += given[j] * p[at] * (1 - p[at])
                information[k, 1 + v] = spread * curve
                working[k, 1 + v] = slope + spread * curve * traits[k, 1 + v]
                slope -= firm[1] * (traits[k, 1 + v] - means[k, 1 + v])
                steps[v] = limited(slope / (2 * curve + firm[1]))
                traits[k, 1 + v] += steps[v]
                centre += (traits[k, 1 + v] - means[k, 1 + v]) / n_votes
            cb_exps(steps, n_votes)
            for v in range(n_votes):
                traits[k, 1 + v] -= centre  # changes no probability
                for j in range(width):
                    p[v * width + j] *= steps[v]
            normalise_columns(p, sums, n_votes, width)

            if quirky:
                for v in range(n_votes):
                    for j in range(width):
                        at = v * width + j
                        curve = given[j] * p[at] * (1 - p[at])
                        slope = counts[k, votes[v], j] - given[j] * p[at] - firm[2] * quirks[k, v, j]
                        steps[at] = limited(slope / (2 * curve + firm[2]))
                        quirks[k, v, j] += steps[at]
                        squares += spread * quirks[k, v, j] * quirks[k, v, j]
                        effective += spread * curve / (spread * curve + firm[2])
                cb_exps(steps, cells)
                for at in range(cells):
                    p[at] *= steps[at]
                normalise_columns(p, sums, n_votes, width)

            for v in range(n_votes):
                for j in range(width):
                    at = v * width + j
                    crowd[0, v, j] += members[k] * (counts[k, votes[v], j] - given[j] * p[at])
                    crowd[1, v, j] += members[k] * given[j] * p[at] * (1 - p[at])
            cb_logs(p, cells)
            for v in range(n_votes):
                for j in range(width):
                    table[k, votes[v], j] = p[v * width + j]
    return squares, effective
