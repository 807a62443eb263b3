# Steps 2 and 3 for many answers. narrow.h has the loops, and the form of a narrow row, whose length is S.

cdef extern from "core/narrow.h" nogil:
    const int64_t CB_FEW
    const double CB_ONE
    ctypedef struct cb_narrow_arguments:
        const int64_t *indptr
        const int32_t *rows
        const int32_t *gold
        const int32_t *table
        const double *prior
        const double *offset
        int32_t *q
        int32_t *sure
        int64_t *counts
        double *totals
        double *scratch
        double entropy, log_evidence
        int64_t n, width
        int far
    int64_t cb_stride(int64_t width)
    int cb_far(int64_t n_rows, int64_t width)
    double cb_narrow(const double *table, const double *sizes, int32_t *out, int64_t n, int64_t width)
    void cb_narrow_sweep(cb_narrow_arguments *s)
    void cb_narrow_count(const int64_t *indptr, int64_t n, const int32_t *tasks, const int32_t *q, const int32_t *sure,
                         double *counts, int64_t width)
    void cb_collect(int64_t *copies, int64_t n_copies, int64_t apart, const double *sizes, double *counts, int64_t n,
                    int64_t width)


FEW_CLASSES = CB_FEW


def narrow_width(int64_t n_classes):
    """S."""
    return cb_stride(n_classes)


def narrow(
    const double[:, ::1] table,  # (n, J) log-likelihoods
    const double[::1] sizes,     # (n,) how many answers have each row
    int32_t[:, ::1] out,         # (n, S) out, but for its padding
):
    """Returns the part of the answers' log-likelihood that the narrow rows leave out."""
    cdef int64_t n = table.shape[0], width = table.shape[1]
    cdef double total = 0
    require(out.shape[0] == sizes.shape[0] == n and out.shape[1] == cb_stride(width) and width > 0, "a row per row")
    if n:
        with nogil:
            total = cb_narrow(&table[0, 0], &sizes[0], &out[0, 0], n, width)
    return total


def narrow_sweep(
    const int64_t[::1] indptr,    # (n + 1,)
    const int32_t[::1] rows,      # each answer's row of table
    const int32_t[:, ::1] table,  # (rows, S) from narrow
    const double[::1] prior,      # (J,) log prior
    const double[:, ::1] offset,  # (n, J), or None: added to a task's log prior
    const int32_t[::1] gold,      # (n,), or None: a task's known class, or -1
    int32_t[:, ::1] q,            # (n, S) out
    int32_t[::1] sure,            # (n,) out, with many classes: that of a task which has no row in q, or else -1
    double[::1] totals,           # (J,), added to: the sum of q
    int64_t[:, ::1] counts,       # (rows, S), added to; None with many classes
):
    """Step 2, and with few classes step 3. Returns (entropy of q, sum of log normalisers)."""
    cdef int64_t n = indptr.shape[0] - 1, width = prior.shape[0], stride = cb_stride(width), j
    cdef cb_narrow_arguments s
    check_index(indptr, rows, table.shape[0])
    require(table.shape[0] > 0 and totals.shape[0] == width > 0, "a table")
    require(q.shape[0] == sure.shape[0] == n and q.shape[1] == table.shape[1] == stride, "a column per class")
    if not n:
        return 0.0, 0.0
    s.offset, s.gold, s.entropy, s.log_evidence = NULL, NULL, 0, 0
    if width <= CB_FEW:
        require(counts is not None and counts.shape[0] == table.shape[0] and counts.shape[1] == stride, "counts")
        s.counts = &counts[0, 0]
    if offset is not None:
        require(offset.shape[0] == n and offset.shape[1] == width, "an offset per task")
        s.offset = &offset[0, 0]
    if gold is not None:
        require(gold.shape[0] == n, "gold per task")
        check_codes(gold, -1, width)
        s.gold = &gold[0]
    cdef double[::1] room = reals(3 * (stride + 1))
    s.indptr, s.rows, s.table, s.q, s.sure = &indptr[0], first(rows), &table[0, 0], &q[0, 0], &sure[0]
    s.totals, s.prior, s.scratch = &room[0], &room[stride + 1], &room[2 * (stride + 1)]
    s.n, s.width, s.far = n, width, cb_far(table.shape[0], width)
    with nogil:
        for j in range(stride + 1):
            room[j], room[stride + 1 + j] = 0, prior[j] if j < width else -INFINITY
        cb_narrow_sweep(&s)
        for j in range(width):
            totals[j] += room[j]
    return s.entropy, s.log_evidence


def narrow_count(
    const int64_t[::1] indptr,  # (n + 1,) a segment for each (worker, label)
    const int32_t[::1] tasks,
    const int32_t[:, ::1] q,    # these two from narrow_sweep
    const int32_t[::1] sure,
    double[:, ::1] counts,      # (n, J) out
):
    """Step 3, with many classes."""
    cdef int64_t n = indptr.shape[0] - 1, width = counts.shape[1]
    check_index(indptr, tasks, q.shape[0])
    require(counts.shape[0] == n and width > CB_FEW, "a row per segment")
    require(q.shape[1] == cb_stride(width) and q.shape[0] == sure.shape[0], "a row per task")
    check_codes(sure, -1, width)
    if not q.shape[0]:
        counts[:] = 0
    elif n:
        with nogil:
            cb_narrow_count(&indptr[0], n, first(tasks), &q[0, 0], &sure[0], &counts[0, 0], width)


def collect(
    int64_t[:, :, ::1] copies,  # (copies, rows, S) that narrow_sweep has added to. These n rows are cleared
    int64_t start,              # the first of them
    const double[::1] sizes,    # (n,) how many answers have each
    double[:, ::1] counts,      # (n, J) out
):
    cdef int64_t n = counts.shape[0], width = counts.shape[1], apart = copies.shape[1] * copies.shape[2]
    require(0 < width <= CB_FEW and copies.shape[2] == cb_stride(width) and copies.shape[0] > 0, "few classes")
    require(sizes.shape[0] == n and 0 <= start <= copies.shape[1] - n, "rows")
    if n:
        with nogil:
            cb_collect(&copies[0, start, 0], copies.shape[0], apart, &sizes[0], &counts[0, 0], n, width)


def widen(const int32_t[:, ::1] q, const int32_t[::1] sure, double[:, ::1] out):
    """From rows that narrow_sweep left, to (n, J) probabilities."""
    cdef int64_t i, j, width = out.shape[1]
    require(q.shape[0] == sure.shape[0] == out.shape[0] and q.shape[1] == cb_stride(width) and width > 0, "rows")
    with nogil:
        for i in range(out.shape[0]):
            if width > CB_FEW:
                for j in range(width):
                    out[i, j] = q[i, j] / CB_ONE if sure[i] < 0 else j == sure[i]
                continue
            out[i, 0] = 1
            for j in range(1, width):
                out[i, j] = q[i, j - 1] / CB_ONE
                out[i, 0] -= out[i, j]
