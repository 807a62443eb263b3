# Texts, as sequences of coded words (docs/text.md).

def edit_distances(
    const int64_t[::1] indptr,  # (texts + 1,)
    const int32_t[::1] words,
    const int32_t[::1] one,     # (pairs,) texts
    const int32_t[::1] other,
    double[::1] distances,      # (pairs,) out: the words to change, add or drop
):
    cdef int64_t n = one.shape[0], longest = 0, p, i, j, a, b, rows, columns, diagonal, above
    check_segments(indptr, words.shape[0])
    require(other.shape[0] == distances.shape[0] == n, "pairs")
    check_codes(one, 0, indptr.shape[0] - 1)
    check_codes(other, 0, indptr.shape[0] - 1)
    for p in range(n):
        longest = max(longest, indptr[other[p] + 1] - indptr[other[p]])
    cdef int64_t[::1] row = integers(longest + 1)
    with nogil:
        for p in range(n):
            a, b = indptr[one[p]], indptr[other[p]]
            rows, columns = indptr[one[p] + 1] - a, indptr[other[p] + 1] - b
            while rows and columns and words[a] == words[b]:
                a, b, rows, columns = a + 1, b + 1, rows - 1, columns - 1
            while rows and columns and words[a + rows - 1] == words[b + columns - 1]:
                rows, columns = rows - 1, columns - 1
            for j in range(columns + 1):
                row[j] = j
            for i in range(rows):
                diagonal, row[0] = row[0], i + 1
                for j in range(columns):
                    above = row[j + 1]
                    row[j + 1] = min(min(above, row[j]) + 1, diagonal + (words[a + i] != words[b + j]))
                    diagonal = above
            distances[p] = row[columns]


def align_words(
    const int64_t[::1] tasks,   # (tasks + 1,) of texts, which are in the order in which they are aligned
    const int64_t[::1] indptr,  # (texts + 1,) of words
    const int32_t[::1] words,   # codes under n_words, the same for two that differ only in case or punctuation
    const int32_t[::1] forms,   # by word: a code for how it was written
    const double[::1] weight,   # by text
    int64_t n_words,
    double gap,                 # a vote for no word counts so much
    int64_t[::1] winner,        # by word, out. From each task's first word on, by slot: the winning word's place or -1
    double[::1] share,          # likewise: the winner's share of the votes
    int64_t[::1] n_slots,       # by task, out
):
    """Aligns each text to the slots of those before it, at the least cost, and then votes in each slot."""
    cdef int64_t n_tasks = tasks.shape[0] - 1, most = 0, t, a, i, j, n, m, at, start, slot, size, other
    check_segments(tasks, indptr.shape[0] - 1)
    check_index(indptr, words, n_words)
    require(weight.shape[0] == indptr.shape[0] - 1 and n_slots.shape[0] == n_tasks, "texts and tasks")
    require(forms.shape[0] == winner.shape[0] == share.shape[0] == words.shape[0], "an entry per word")
    for t in range(n_tasks):
        most = max(most, indptr[tasks[t + 1]] - indptr[tasks[t]])
    # A slot is a list of its words, each linked to the one before. These count from the task's first word.
    cdef int64_t[::1] heads = integers(most + 1), merged = integers(most + 1), links = integers(most + 1)
    cdef double[::1] votes = reals(n_words + 1), worth = reals(most + 1), costs = reals(most + 1)
    cdef uint8_t[::1] moves = array((1,), 1, "B")
    cdef double total, filled, cost, diagonal, best, matched
    cdef uint8_t move
    votes[:] = 0
    for t in range(n_tasks):
        n, total, start = 0, 0, indptr[tasks[t]]
        for a in range(tasks[t], tasks[t + 1]):
            m = indptr[a + 1] - indptr[a]
            if (n + 1) * (m + 1) > moves.shape[0]:
                moves = array((2 * (n + 1) * (m + 1),), 1, "B")
            with nogil:
                for j in range(m + 1):
                    costs[j], moves[j] = j, 2
                for i in range(1, n + 1):
                    at, filled = heads[i - 1], 0
                    while at >= 0:
                        votes[words[start + at]] += worth[at] / total
                        filled += worth[at] / total
                        at = links[at]
                    diagonal = costs[0]
                    costs[0] += filled
                    moves[i * (m + 1)] = 1
                    for j in range(1, m + 1):
                        matched = votes[words[indptr[a] + j - 1]]
                        best, move = diagonal + ((1 - matched) / 2 if matched > 0 else 1), 0
                        if costs[j] + filled < best:
                            best, move = costs[j] + filled, 1
                        if costs[j - 1] + 1 < best:
                            best, move = costs[j - 1] + 1, 2
                        diagonal, costs[j], moves[i * (m + 1) + j] = costs[j], best, move
                    at = heads[i - 1]
                    while at >= 0:
                        votes[words[start + at]], at = 0, links[at]
                i, j, size = n, m, 0
                while i or j:
                    move, slot = moves[i * (m + 1) + j], -1
                    if move != 2:
                        i -= 1
                        slot = heads[i]
                    if move != 1:
                        j -= 1
                        at = indptr[a] - start + j
                        links[at], worth[at], slot = slot, weight[a], at
                    merged[size], size = slot, size + 1
                n, total = size, total + weight[a]
                for i in range(n):
                    heads[i] = merged[n - 1 - i]
        n_slots[t] = n
        with nogil:
            for i in range(n):
                at, filled, best, slot = heads[i], 0, 0, -1
                while at >= 0:
                    votes[words[start + at]] += worth[at]
                    filled, at = filled + worth[at], links[at]
                at = heads[i]
                while at >= 0:  # among equals, the word of the earliest text wins, and then its commonest form
                    cost, other = 0, heads[i]
                    if votes[words[start + at]] >= best:
                        while other >= 0:
                            cost += worth[other] * (forms[start + other] == forms[start + at])
                            other = links[other]
                        if slot < 0 or words[start + at] != words[start + slot] or cost >= matched:
                            best, matched, slot = votes[words[start + at]], cost, at
                    at = links[at]
                at = heads[i]
                while at >= 0:
                    votes[words[start + at]], at = 0, links[at]
                winner[start + i] = start + slot if best > gap * (total - filled) else -1
                share[start + i] = (best if winner[start + i] >= 0 else total - filled) / total
