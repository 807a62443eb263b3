# Prediction and retirement. The loop itself is in walk.h.

cdef extern from "core/walk.h" nogil:
    const double CB_MARGIN
    ctypedef struct cb_walk_arguments:
        const int64_t *indptr
        const int32_t *order
        const int32_t *worker
        const int32_t *label
        const int32_t *source
        const int32_t *row
        const int32_t *names_class
        const double *table
        const double *prior
        const double *power
        const double *worth
        const double *lead
        const double *temper
        const double *opening
        const double *ladder
        int64_t n_labels, prior_stride, last_power, n_rungs, least, most
        double *scores
        double *trail
        int32_t *used
        int32_t *passed
        int32_t *rungs
    void cb_walk(const cb_walk_arguments *w, int64_t first, int64_t end, double *wide, int64_t width)


def walk(
    const int64_t[::1] indptr,       # (n + 1,)
    const int32_t[::1] worker,       # by position
    const int32_t[::1] label,        # by position
    const int32_t[::1] source,       # by worker code: a matrix of table
    const int32_t[::1] row,          # by label code: a row of that matrix, or -1 for no evidence
    const int32_t[::1] names_class,  # (L,) 1 for a vote, 0 for an abstention
    const double[:, :, ::1] table,   # (sources, L, J) log-likelihoods; -inf rules a class out
    const double[:, ::1] prior,      # (n or 1, J) log prior
    const double[::1] power,         # calibration by number of votes; the last entry serves all larger numbers
    const double[::1] worth,         # (sources,) how many votes one counts as in that, or None for 1
    const double[::1] lead,          # (J,) the part of the prior that is discounted along with the votes, or None
    const double[::1] temper,        # (n,) a factor on all of the scores of a task that has votes, or None
    const double[:, ::1] opening,    # (n, J) what is added to them until it has, or None
    const int32_t[::1] order,        # positions of each task's answers as they arrived, or None for the stored order
    const double[:, ::1] ladder,     # (J, 1) thresholds in log-odds, or more that rise with rungs; or None
    int64_t least,
    int64_t most,
    int32_t[::1] rungs,              # by step, out: how many rungs are passed. With it, no task stops; or None
    double[:, ::1] trail,            # (steps, J) out: the scores wherever rungs rises, and at a task's end; or None
    double[:, ::1] probas,           # (n, J) out
    int32_t[::1] used,               # (n,) out
    int32_t[::1] passed,             # (n,) out
):
    """Adds each task's answers one by one until a class passes its threshold."""
    cdef int64_t n = indptr.shape[0] - 1, width = table.shape[2], start = 0, size
    cdef cb_walk_arguments w
    cdef double unused[2]
    require(worker.shape[0] == label.shape[0] and power.shape[0] > 0, "a label per answer")
    check_index(indptr, worker, source.shape[0])
    check_index(indptr, label, row.shape[0])
    if order is not None:
        require(order.shape[0] == worker.shape[0], "a position per answer")
        check_codes(order[indptr[0]:indptr[n]], <int32_t>indptr[0], indptr[n])
    check_codes(source, 0, table.shape[0])
    check_codes(row, -1, table.shape[1])
    require(table.shape[0] > 0 and names_class.shape[0] == table.shape[1] > 0, "labels")
    require(prior.shape[1] == probas.shape[1] == width > 0 and most >= 0, "classes")
    require(probas.shape[0] == used.shape[0] == passed.shape[0] == n and prior.shape[0] in (1, n), "tasks")
    require(ladder is None or (ladder.shape[1] > 0 and ladder.shape[0] == width), "a threshold per class")
    w.rungs, w.trail, w.worth, w.lead, w.temper, w.opening = NULL, NULL, NULL, NULL, NULL, NULL
    if opening is not None and n:
        require(opening.shape[0] == n and opening.shape[1] == width, "an opening per task")
        w.opening = &opening[0, 0]
    if temper is not None and n:
        require(temper.shape[0] == n, "a temper per task")
        w.temper = &temper[0]
    if lead is not None:
        require(lead.shape[0] == width, "a lead per class")
        w.lead = &lead[0]
    if worth is not None:
        require(worth.shape[0] == table.shape[0], "a worth per source")
        w.worth = &worth[0]
    if rungs is not None:
        require(trail is not None and rungs.shape[0] == trail.shape[0] >= max(indptr[n], 1), "a trace per step")
        require(trail.shape[1] == width, "a score per class")
        w.rungs, w.trail = &rungs[0], &trail[0, 0]
    if not n:
        return
    w.indptr, w.worker, w.label = &indptr[0], first(worker), first(label)
    w.order = NULL if order is None else first(order)
    w.source, w.row, w.names_class, w.table = first(source), first(row), &names_class[0], &table[0, 0, 0]
    w.prior, w.prior_stride, w.n_labels = &prior[0, 0], width * (prior.shape[0] > 1), table.shape[1]
    w.power, w.last_power, w.least, w.most = &power[0], power.shape[0] - 1, least, most
    w.ladder, w.n_rungs = (NULL if ladder is None else &ladder[0, 0]), (0 if ladder is None else ladder.shape[1])
    w.scores, w.used, w.passed = &probas[0, 0], &used[0], &passed[0]
    cdef double[::1] scratch = reals(CB_BLOCK * width), zeros = reals(width), totals = reals(width)
    zeros[:] = 0
    totals[:] = 0
    unused[0] = unused[1] = 0
    with nogil:
        while start < n:
            size = min(CB_BLOCK, n - start)
            cb_walk(&w, start, start + size, &scratch[0], width)
            cb_softmax(&probas[start, 0], size, &zeros[0], &scratch[0], &totals[0], unused, width)
            start += size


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
            top *= 1 - CB_MARGIN
            for j in range(n_classes - 1, -1, -1):
                count += probas[i, j] >= top
                choice = <int32_t>j if probas[i, j] >= top else choice
            best[i], n_tied[i] = choice, count
