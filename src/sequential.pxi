# The sequential update of De Lellis et al. (equations 11 and 12), for J classes of M hidden states each.

cdef double MARGIN = 1e-9  # in log-odds: counts make a posterior equal to the threshold common, and that does not stop


cdef inline int64_t class_scores(
    const double *sums, const double *prior, double power, int64_t n_classes, int64_t per_class, double *scores
) noexcept nogil:
    """scores = log prior + power * log-likelihood of each class. Returns the best class."""
    cdef int64_t j, m, best = 0
    cdef double top, total
    for j in range(n_classes):
        top = sums[j * per_class]
        if per_class > 1:
            for m in range(1, per_class):
                top = max(top, sums[j * per_class + m])
            if top > -INFINITY:
                total = 0
                for m in range(per_class):
                    total += exp(sums[j * per_class + m] - top)
                top += log(total)
        scores[j] = prior[j] + power * top
        best = j if scores[j] > scores[best] else best
    return best


cdef inline bint passes(const double *scores, int64_t n_classes, int64_t best, double log_odds) noexcept nogil:
    cdef int64_t j
    cdef double second = -INFINITY, rest = 0
    for j in range(n_classes):
        second = max(second, scores[j] if j != best else -INFINITY)
    # The lead over the runner-up bounds the log-odds, and settles most steps without an exponential.
    if scores[best] - second <= log_odds + MARGIN:
        return False
    for j in range(n_classes):
        if j != best:
            rest += exp(scores[j] - scores[best] + log_odds + MARGIN)
    return rest < 1


def walk(
    const int64_t[::1] indptr,       # (n + 1,)
    const int32_t[::1] order,        # positions of each task's answers as they arrived, or None for the stored order
    const int32_t[::1] worker,       # by position
    const int32_t[::1] label,        # by position
    const int32_t[::1] source,       # by worker code: a matrix of table
    const int32_t[::1] row,          # by label code: a row of that matrix, or -1 for no evidence
    const double[:, :, ::1] table,   # (sources, L, J * M) log-likelihoods; -inf rules a state out
    const double[:, ::1] mix,        # (J, M) log probability of a state within its class
    const double[:, ::1] prior,      # (n or 1, J) log prior
    const double[::1] power,         # calibration by number of answers; the last entry serves all larger numbers
    const double[::1] log_odds,      # (J,) thresholds, or None to use every answer
    int64_t least,
    int64_t most,
    double[:, ::1] probas,           # (n, J) out
    int32_t[::1] used,               # (n,) out
    int8_t[::1] stopped,             # (n,) out
):
    """Adds each task's answers one by one until a class passes its threshold."""
    cdef int64_t n = indptr.shape[0] - 1, n_classes = mix.shape[0], per_class = mix.shape[1], width = table.shape[2]
    cdef bint ordered = order is not None, stopping = log_odds is not None, possible, done
    require(worker.shape[0] == label.shape[0] and power.shape[0] > 0, "a label per answer")
    check_index(indptr, worker, source.shape[0])
    check_index(indptr, label, row.shape[0])
    if ordered:
        require(order.shape[0] == worker.shape[0], "a position per answer")
        check_codes(order[indptr[0]:indptr[n]], <int32_t>indptr[0], indptr[n])
    check_codes(source, 0, table.shape[0])
    check_codes(row, -1, table.shape[1])
    require(width == n_classes * per_class > 0 and prior.shape[1] == probas.shape[1] == n_classes, "classes")
    require(probas.shape[0] == used.shape[0] == stopped.shape[0] == n and prior.shape[0] in (1, n), "tasks")
    require(not stopping or log_odds.shape[0] == n_classes, "a threshold per class")
    cdef double[::1] buffer = reals(2 * width)
    cdef double *sums = &buffer[0]
    cdef double *after = &buffer[width]
    cdef double *scores
    cdef const double *evidence
    cdef const double *own
    cdef int64_t i, j, s, a, step, size, best = 0, last = power.shape[0] - 1
    cdef double total, top
    with nogil:
        for i in range(n):
            scores, own = &probas[i, 0], &prior[i if prior.shape[0] > 1 else 0, 0]
            for j in range(n_classes):
                for s in range(per_class):
                    sums[j * per_class + s] = mix[j, s] if own[j] > -INFINITY else -INFINITY
            size, step, done = min(indptr[i + 1] - indptr[i], most), 0, False
            while True:
                if step == size or (stopping and step >= least):
                    best = class_scores(sums, own, power[min(step, last)], n_classes, per_class, scores)
                    done = stopping and step >= least and passes(scores, n_classes, best, log_odds[best])
                    if done or step == size:
                        break
                a = order[indptr[i] + step] if ordered else indptr[i] + step
                step += 1
                if row[label[a]] >= 0:
                    evidence, possible = &table[source[worker[a]], row[label[a]], 0], False
                    for s in range(width):
                        after[s] = sums[s] + evidence[s]
                        possible |= after[s] > -INFINITY
                    if possible:  # an answer that would leave no class possible changes nothing
                        sums, after = after, sums
            used[i], stopped[i], top, total = <int32_t>step, done, scores[best], 0
            for j in range(n_classes):
                scores[j] = exp(scores[j] - top)
                total += scores[j]
            for j in range(n_classes):
                scores[j] /= total


def decide(
    const double[:, ::1] probas,  # (n, J)
    int32_t[::1] best,            # (n,) out: the first of the most probable classes
    int32_t[::1] n_tied,          # (n,) out: how many share the top, up to rounding
):
    cdef int64_t i, j, n = probas.shape[0], n_classes = probas.shape[1]
    cdef int32_t count, choice
    cdef double top
    require(best.shape[0] == n_tied.shape[0] == n and n_classes > 0, "a decision per task")
    with nogil:
        for i in range(n):
            top, count, choice = probas[i, 0], 0, 0
            for j in range(1, n_classes):
                top = max(top, probas[i, j])
            top *= 1 - MARGIN
            for j in range(n_classes - 1, -1, -1):
                count += probas[i, j] >= top
                choice = <int32_t>j if probas[i, j] >= top else choice
            best[i], n_tied[i] = choice, count
