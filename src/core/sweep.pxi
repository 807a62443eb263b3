# One iteration of variational Bayes or EM, in the steps of docs/methods.md. J is the number of classes.

cdef extern from "core/rows.h" nogil:
    const int64_t CB_BLOCK
    void cb_gather(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index, const double *table,
                   double *out, int64_t width)
    void cb_scatter(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index, const double *q,
                    double *counts, int64_t width)
    void cb_softmax(double *q, int64_t n, const double *prior, double *shifted, double *totals, double *sums,
                    int64_t width)

cdef extern from "core/dirichlet.h" nogil:
    int64_t cb_dirichlet_room(int64_t n_labels, int64_t width)
    double cb_dirichlet(const double *counts, const double *alpha0, int own, double *table, double *scratch, int64_t n,
                        int64_t n_labels, int64_t width)


def gather(
    const int64_t[::1] indptr,   # (n + 1,)
    const int32_t[::1] index,    # rows of table
    const double[:, ::1] table,  # (rows, J)
    double[:, ::1] out,          # (n, J) out
):
    """The sum of each segment's rows: votes by task, or step 3 by (worker, label)."""
    cdef int64_t n = indptr.shape[0] - 1, width = table.shape[1]
    check_index(indptr, index, table.shape[0])
    require(out.shape[0] == n and out.shape[1] == width and table.shape[0] > 0 and width > 0, "a row per segment")
    if n:
        with nogil:
            cb_gather(&indptr[0], n, first(index), indptr[n], &table[0, 0], &out[0, 0], width)


def scatter(
    const int64_t[::1] indptr,  # (n + 1,)
    const int32_t[::1] rows,    # each answer's row of counts
    const double[:, ::1] q,     # (n, J)
    double[:, ::1] counts,      # (rows, J), added to
):
    """Step 3 by task: counts[worker, label] += q[task] for every answer."""
    cdef int64_t n = indptr.shape[0] - 1, width = counts.shape[1]
    check_index(indptr, rows, counts.shape[0])
    require(q.shape[0] == n and q.shape[1] == width and counts.shape[0] > 0 and width > 0, "a row per task")
    if n:
        with nogil:
            cb_scatter(&indptr[0], n, first(rows), indptr[n], &q[0, 0], &counts[0, 0], width)


def sweep(
    const int64_t[::1] indptr,    # (n + 1,)
    const int32_t[::1] rows,      # each answer's row of table
    const double[:, ::1] table,   # (rows, J) log-likelihoods
    const double[::1] prior,      # (J,) log prior
    const double[:, ::1] offset,  # (n, J), or None: added to a task's log prior
    const int32_t[::1] gold,      # (n,), or None: a task's known class, or -1
    double[:, ::1] q,             # (n, J) out
    double[::1] totals,           # (J,), added to: the sum of q
    double[:, ::1] counts,        # (rows, J), or None; added to
):
    """Step 2, fused with step 3 where counts is given. Returns (entropy of q, sum of log normalisers)."""
    cdef int64_t n = indptr.shape[0] - 1, width = table.shape[1], start = 0, size, i, s
    cdef bint has_offset = offset is not None, has_gold = gold is not None, fused = counts is not None
    cdef double sums[2]
    check_index(indptr, rows, table.shape[0])
    require(table.shape[0] > 0 and width > 0, "a table")
    require(q.shape[0] == n and q.shape[1] == prior.shape[0] == totals.shape[0] == width, "a column per class")
    require(not has_offset or (offset.shape[0] == n and offset.shape[1] == width), "an offset per task")
    require(not fused or (counts.shape[0] == table.shape[0] and counts.shape[1] == width), "counts like the table")
    if has_gold:
        require(gold.shape[0] == n, "gold per task")
        check_codes(gold, -1, width)
    cdef double[::1] scratch = reals(CB_BLOCK * width)
    sums[0] = sums[1] = 0
    with nogil:
        while start < n:
            size = min(CB_BLOCK, n - start)
            cb_gather(&indptr[start], size, first(rows), indptr[n], &table[0, 0], &q[start, 0], width)
            if has_offset:
                for i in range(start, start + size):
                    for s in range(width):
                        q[i, s] += offset[i, s]
            if has_gold:
                for i in range(start, start + size):
                    if gold[i] >= 0:
                        for s in range(width):
                            if s != gold[i]:
                                q[i, s] = -INFINITY
            cb_softmax(&q[start, 0], size, &prior[0], &scratch[0], &totals[0], sums, width)
            if fused:
                cb_scatter(&indptr[start], size, first(rows), indptr[n], &q[start, 0], &counts[0, 0], width)
            start += size
    return sums[0], sums[1]


def dirichlet(
    const double[:, :, ::1] counts,  # (K, L, J)
    const double[:, :, ::1] alpha0,  # (K or 1, L, J)
    double[:, :, ::1] table,         # (K, L, J) out
):
    """Step 1 for alpha = alpha0 + counts: E[ln pi] = psi(alpha) - psi(its sum over labels).

    Returns the sum of ln B(alpha), taken for each worker and class.
    """
    cdef int64_t n = counts.shape[0], n_labels = counts.shape[1], width = counts.shape[2], cells = n_labels * width
    require(cells > 0 and alpha0.shape[0] in (1, n) and table.shape[0] == n, "a matrix per worker")
    require(alpha0.shape[1] == table.shape[1] == n_labels and alpha0.shape[2] == table.shape[2] == width, "matrices")
    cdef double[::1] scratch = reals(cb_dirichlet_room(n_labels, width))
    cdef double total = 0
    if n:
        with nogil:
            total = cb_dirichlet(
                &counts[0, 0, 0], &alpha0[0, 0, 0], alpha0.shape[0] > 1, &table[0, 0, 0], &scratch[0], n, n_labels,
                width,
            )
    return total
