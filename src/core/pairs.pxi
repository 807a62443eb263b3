# Workers who agree with each other far beyond chance: the candidates for copied accounts.

cdef extern from "core/clones.h" nogil:
    void CB_PREFETCH(const void *address)


cdef inline int64_t meet(
    const int32_t *worker, const int32_t *named, int64_t n, int32_t own, int64_t *tally, int64_t *met, int64_t n_met
) noexcept nogil:
    """Tallies n answers beside one that names the class own. Returns how many workers have been met."""
    cdef int64_t b, other, before, step
    for b in range(n):
        other, step = worker[b], (named[b] >= 0) * ((<int64_t>1 << 32) + (named[b] != own))
        before = tally[other]
        tally[other], met[n_met] = before + step, other
        n_met += (before == 0) & (step != 0)
    return n_met


def closest(
    const int64_t[::1] indptr,     # (tasks + 1,)
    const int32_t[::1] worker,     # by position
    const int32_t[::1] named,      # by position: the class that the answer names, or -1
    const int32_t[::1] task,       # by position
    const int64_t[::1] starts,     # (n + 1,) a segment of positions for each of the workers in question
    const int32_t[::1] positions,
    const double[:, ::1] habits,   # (K, J) the share of each worker's votes that name a class
    int64_t least,                 # workers with fewer answers are passed over
    int64_t most,                  # of a worker's answers that are looked at
    int64_t reach,                 # in a task, so many answers to each side
    int32_t[:, ::1] partner,       # (n, slots) out,
    double[:, ::1] kappa,          # and in and out: what a partner must beat
):
    """For each worker, the others with the highest lower bound on Cohen's kappa, 1 - (sqrt(d) + 1.5)² / E.

    d is the number of shared tasks on which the two differ, and E the number that their habits would give.
    """
    cdef int64_t n = starts.shape[0] - 1, n_workers = habits.shape[0], k, i, j, a, b, size, stride, n_met, worst, own
    cdef int64_t start, end
    cdef double chance, bound
    cdef int64_t last = starts[n] - 1
    check_index(indptr, worker, n_workers)
    require(worker.shape[0] == named.shape[0] == task.shape[0] == indptr[indptr.shape[0] - 1], "a class per answer")
    require(indptr[0] == 0 and least > 0 and most > 0, "limits")
    require(partner.shape[0] == kappa.shape[0] == n and partner.shape[1] == kappa.shape[1] > 0, "slots per worker")
    check_codes(task, 0, indptr.shape[0] - 1)
    check_index(starts, positions, worker.shape[0])
    cdef int64_t[::1] tally = integers(n_workers), met = integers(n_workers + 1)  # shared tasks << 32, and differences
    with nogil:
        tally[:] = 0
        for k in range(n):
            size, n_met = starts[k + 1] - starts[k], 0
            if size < least:
                continue
            stride, own = 1 + (size - 1) // most, worker[positions[starts[k]]]
            for i in range((size + stride - 1) // stride):
                # An answer's task, that task's bounds and its answers are three scattered reads, one after another.
                a = starts[k] + i * stride
                CB_PREFETCH(&task[positions[min(a + 12 * stride, last)]])
                CB_PREFETCH(&indptr[task[positions[min(a + 6 * stride, last)]]])
                b = positions[min(a + 6 * stride, last)]
                CB_PREFETCH(&worker[b])
                CB_PREFETCH(&named[b])
                a = positions[a]
                if named[a] < 0:
                    continue
                start, end = max(indptr[task[a]], a - reach), min(indptr[task[a] + 1], a + reach + 1)
                n_met = meet(&worker[start], &named[start], end - start, named[a], &tally[0], &met[0], n_met)
            for i in range(n_met):
                b = met[i]
                if tally[b] >> 32 >= least and b != own:
                    chance, worst = 0, 0
                    for j in range(habits.shape[1]):
                        chance += habits[own, j] * habits[b, j]
                    bound = 1 - (sqrt(<int32_t>tally[b]) + 1.5) ** 2 / ((tally[b] >> 32) * (1 - chance) + 1e-9)
                    for j in range(kappa.shape[1]):
                        worst = j if kappa[k, j] < kappa[k, worst] else worst
                    if bound > kappa[k, worst]:
                        partner[k, worst], kappa[k, worst] = <int32_t>b, bound
                tally[b] = 0
