# The posterior over which choices are present in a subject. docs/surveys.md gives the model.

from libc.math cimport fabs, log, pow

cdef enum:
    MOST_FREE = 6  # of the ticked choices are weighed in every combination; the others are clear from their votes
    N_EXTRAS = 4  # a set holds at most one choice that nobody ticked: none, either of two look-alikes, or any other
    MISS_ALONE = 0  # the columns of rates
    MISS_AMONG = 1
    MISNAME = 2
    STRAY_BLANK = 3
    STRAY_AMONG = 4

cdef double MOST_RATE = 0.95, CLEAR_SHARE = 0.4, NEGLIGIBLE = 1e-5
cdef double PLAUSIBLE = 0.05, BACKED = 0.33  # a set is favoured only if so probable, for a choice with so many votes
cdef double OWN_LOOKS = 20  # on one subject, the usual confusions count as so many misnamings beside its own


cdef inline double repeated(double look, int64_t n) noexcept nogil:
    """The chance of each of n equal misnamings of one subject: the geometric mean of draws from a Pólya urn."""
    cdef int64_t k
    cdef double product = look
    n = min(n, 50)
    for k in range(1, n):
        product *= (OWN_LOOKS * look + k) / (OWN_LOOKS + k)
    return pow(product, 1.0 / n) if n > 1 else look


cdef class Sets:
    """A survey's tables and its distinct replies. Choice C, one past the last, stands for any that nobody ticked."""

    cdef const int64_t[::1] tick_ptr
    cdef const int32_t[::1] ticks
    cdef const double[:, ::1] rates, log_mix, factors, look
    cdef const double[::1] stray, weight, log_size, inflow, stake
    cdef const int32_t[:, ::1] sources
    cdef int64_t n_choices, n_kinds

    # The subject in hand.
    cdef int64_t[::1] votes, named, members, inside
    cdef double[::1] scores, chances, free
    cdef double[:, ::1] near  # look, with a row for any other choice, as it is on this subject
    cdef int64_t n_replies, n_named, n_free, n_forced, n_members
    cdef int64_t[N_EXTRAS] extras
    cdef bint[MOST_FREE] backed
    cdef double other_weight
    cdef bint any_blank

    # The expected counts, which only a fit wants.
    cdef double[:, ::1] by_answer, by_choice, look_counts, look_squares, size_counts
    cdef double[:, :, ::1] by_rate
    cdef double[::1] own_look  # the subject's part of look_counts, at the first n_cells of cells
    cdef int64_t[::1] cells
    cdef int64_t n_cells

    def __init__(
        self,
        const int64_t[::1] tick_ptr,    # (replies + 1,)
        const int32_t[::1] ticks,       # the distinct choices of each reply
        const double[:, ::1] rates,     # (kinds of subject, 5)
        const double[:, ::1] log_mix,   # (2, kinds) of blank subjects, and of the others
        const double[:, ::1] factors,   # (C + 1, 2) on each choice's rates of being missed and misnamed
        const double[:, ::1] look,      # (C, C) what a choice is called when it is misnamed
        const double[::1] stray,        # (C + 1,) its share of the stray ticks
        const double[::1] weight,       # (C + 1,) its prior odds; the last is the sum of all
        const double[::1] log_size,     # (C + 2,) the prior's factor for each size of set
        const double[::1] inflow,       # (C,) weight @ look
        const int32_t[:, ::1] sources,  # (C, 2) the choices most often mistaken for it, or -1
        const double[::1] stake,        # (C + 1,) the cost of missing it
    ):
        cdef int64_t n = look.shape[0]
        check_index(tick_ptr, ticks, n)
        require(rates.shape[0] == log_mix.shape[1] > 0 and rates.shape[1] == 5 and log_mix.shape[0] == 2, "kinds")
        require(look.shape[1] == inflow.shape[0] == sources.shape[0] == n and log_size.shape[0] == n + 2, "choices")
        require(factors.shape[0] == stray.shape[0] == weight.shape[0] == stake.shape[0] == n + 1, "choices and one")
        require(factors.shape[1] == sources.shape[1] == 2, "pairs")
        require(n == 0 or cb_within(&sources[0, 0], 2 * n, -1, n), "sources")
        self.tick_ptr, self.ticks, self.rates, self.log_mix, self.factors = tick_ptr, ticks, rates, log_mix, factors
        self.look, self.stray, self.weight, self.log_size = look, stray, weight, log_size
        self.inflow, self.sources, self.stake, self.n_choices, self.n_kinds = inflow, sources, stake, n, rates.shape[0]
        self.votes, self.inside = integers(n + 1), integers(n + 1)
        self.named, self.members = integers(n + 1), integers(n + 1)
        self.scores = reals((N_EXTRAS << MOST_FREE) * self.n_kinds)
        self.chances = reals(N_EXTRAS << MOST_FREE)
        self.free, self.near = reals(n + 1), array((n + 1, n + 1), sizeof(double), "d")
        self.votes[:] = 0
        self.inside[:] = 0
        self.by_answer = None

    def count_into(
        self,
        double[:, ::1] by_answer,    # (answers, 6) misses, misnamings and strays; then what the usual worker would have
        double[:, ::1] by_choice,    # (C + 1, 6) misses, misnamings, what the usual choice would have, strays, subjects
        double[:, :, ::1] by_rate,   # (kinds, 5, 2) events and their exposure
        double[:, ::1] look_counts,  # (C + 1, C)
        double[:, ::1] size_counts,  # (C + 2, kinds)
        double[:, ::1] squares,      # (C + 1, C) the sum of the square of each subject's part of look_counts
    ):
        """Makes judge add its expected counts to these."""
        cdef int64_t n = self.n_choices
        require(by_answer.shape[1] == by_choice.shape[1] == 6 and by_choice.shape[0] == n + 1, "tallies")
        require(by_rate.shape[0] == size_counts.shape[1] == self.n_kinds and size_counts.shape[0] == n + 2, "kinds")
        require(by_rate.shape[1] == 5 and by_rate.shape[2] == 2, "rates")
        require(look_counts.shape[0] == n + 1 and look_counts.shape[1] == n, "choices")
        require(squares.shape[0] == n + 1 and squares.shape[1] == n, "choices")
        self.by_answer, self.by_choice, self.by_rate = by_answer, by_choice, by_rate
        self.look_counts, self.size_counts, self.look_squares = look_counts, size_counts, squares
        self.own_look, self.cells = reals((n + 1) * n + 1), integers((n + 1) * n + 1)
        self.own_look[:] = 0

    def judge(
        self,
        const int64_t[::1] starts,   # (n,) a subject's answers are at starts[i]:ends[i]
        const int64_t[::1] ends,
        const int32_t[::1] reply,    # by position; -1 where this question was not answered
        const double[:, ::1] skill,  # (positions, 3) factors on the rates of missing, misnaming and straying
        const int32_t[::1] known,    # (n,) the reply that is the truth, or -1
        double dependence,           # n answers are worth n / (1 + dependence (n - 1))
        double favour,               # merit is probability × (the highest stake over the usual one) to this power
        uint8_t[:, ::1] best,        # (n, C // 8 + 1) out: the set of ticked choices with the most merit, a bit each
        double[:, ::1] figures,      # (n, 3) out: its probability, the expected cost of its errors, the log evidence
        float[:, ::1] present,       # (n, C + 1) zeros, out: the probability of each choice, and of none; or None
    ):
        cdef int64_t i, n = starts.shape[0], n_replies = self.tick_ptr.shape[0] - 1
        cdef bint marginals = present is not None, counts = self.by_answer is not None
        require(ends.shape[0] == known.shape[0] == best.shape[0] == figures.shape[0] == n, "subjects")
        require(skill.shape[0] == reply.shape[0] and skill.shape[1] == figures.shape[1] == 3, "a skill per answer")
        require(best.shape[1] == self.n_choices // 8 + 1, "a bit per choice")
        require(not marginals or (present.shape[0] == n and present.shape[1] == self.n_choices + 1), "marginals")
        require(not counts or self.by_answer.shape[0] == reply.shape[0], "a tally per answer")
        check_codes(known, -1, n_replies)
        for i in range(n):
            require(0 <= starts[i] <= ends[i] <= reply.shape[0], "segments reach past their entries")
            if starts[i] < ends[i]:
                require(cb_within(&reply[starts[i]], ends[i] - starts[i], -1, n_replies), "a reply is out of range")
        if not n:
            return
        cdef const int32_t *replies = first(reply)
        cdef const double *skills = &skill[0, 0] if skill.shape[0] else NULL
        with nogil:
            for i in range(n):
                self.weigh(self.gather(replies, starts[i], ends[i], known[i]), replies, skills, starts[i], ends[i])
                figures[i, 2] = self.normalise()
                if counts:
                    self.count(replies, skills, starts[i], ends[i])
                self.temper(1 / (1 + dependence * max(self.n_replies - 1, 0)))
                self.conclude(favour, &best[i, 0], &figures[i, 0], &present[i, 0] if marginals else NULL)

    cdef int64_t gather(self, const int32_t *reply, int64_t start, int64_t end, int32_t known) noexcept nogil:
        """Chooses the sets to weigh: named[:n_free] may be in them, and members[:n_forced] are. Returns their limit."""
        cdef int64_t a, t, c, j, n = 0, longest = 0, top = -1, other = self.n_choices
        self.n_replies = self.n_named = self.n_free = self.n_forced = 0
        self.any_blank = False
        for j in range(N_EXTRAS):
            self.extras[j] = -1
        for a in range(start, end):
            if reply[a] >= 0:
                n += 1
                longest = max(longest, self.tick_ptr[reply[a] + 1] - self.tick_ptr[reply[a]])
                self.any_blank |= self.tick_ptr[reply[a] + 1] == self.tick_ptr[reply[a]]
                for t in range(self.tick_ptr[reply[a]], self.tick_ptr[reply[a] + 1]):
                    c = self.ticks[t]
                    self.named[self.n_named] = c
                    self.n_named += self.votes[c] == 0
                    self.votes[c] += 1
        self.any_blank |= n == 0 or known >= 0
        self.n_replies = n
        if known >= 0:
            for t in range(self.tick_ptr[known], self.tick_ptr[known + 1]):
                self.members[self.n_forced] = self.ticks[t]
                self.n_forced += 1
                self.fill_near(self.ticks[t])
            self.clear_votes()
            return self.n_forced
        self.sort_by_doubt(CLEAR_SHARE * n)
        self.n_free = min(self.n_named, MOST_FREE)
        for j in range(self.n_free):
            self.backed[j] = self.votes[self.named[j]] >= BACKED * n
        self.other_weight = self.weight[other]
        for j in range(self.n_named):
            c = self.named[j]
            self.other_weight -= self.weight[c]
            if top < 0 or self.votes[c] > self.votes[top]:
                top = c
            if j >= MOST_FREE and self.votes[c] > CLEAR_SHARE * n:
                self.members[self.n_forced] = c
                self.n_forced += 1
        for j in range(2 if top >= 0 else 0):
            c = self.sources[top, j]
            if c >= 0 and not self.votes[c]:
                self.extras[1 + j] = c
                self.other_weight -= self.weight[c]
        if self.other_weight > 1e-9 * self.weight[other]:
            self.extras[3] = other
            self.fill_other_look()
        for j in range(self.n_named):
            self.fill_near(self.named[j])
        for j in range(1, 3):
            if self.extras[j] >= 0:
                self.fill_near(self.extras[j])
        self.clear_votes()
        return max(longest, self.n_forced) + 1

    cdef void clear_votes(self) noexcept nogil:
        cdef int64_t j
        for j in range(self.n_named):
            self.votes[self.named[j]] = 0

    cdef void sort_by_doubt(self, double middle) noexcept nogil:
        cdef int64_t i, j, c, before
        cdef double gap
        for i in range(1, self.n_named):
            c, j = self.named[i], i
            while j > 0:
                before = self.named[j - 1]
                gap = fabs(self.votes[before] - middle) - fabs(self.votes[c] - middle)
                if gap < 0 or (gap == 0 and before < c):
                    break
                self.named[j] = before
                j -= 1
            self.named[j] = c

    cdef void fill_other_look(self) noexcept nogil:
        """How often the choices that are not weighed one by one get each of the ticked names."""
        cdef int64_t i, j, c
        cdef double flow
        for i in range(self.n_named):
            c = self.named[i]
            flow = self.inflow[c]
            for j in range(self.n_named):
                flow -= self.weight[self.named[j]] * self.look[self.named[j], c]
            for j in range(1, 3):
                if self.extras[j] >= 0:
                    flow -= self.weight[self.extras[j]] * self.look[self.extras[j], c]
            self.near[self.n_choices, c] = repeated(min(max(flow, 0) / self.other_weight, 1), self.votes[c])

    cdef void fill_near(self, int64_t s) noexcept nogil:
        cdef int64_t j, c
        for j in range(self.n_named):
            c = self.named[j]
            self.near[s, c] = repeated(self.look[s, c], self.votes[c])

    cdef inline bint choose(self, int64_t h) noexcept nogil:
        """Puts set number h in members, if there is one."""
        cdef int64_t j, extra = h >> self.n_free
        if extra and self.extras[extra] < 0:
            return False
        self.n_members = self.n_forced
        for j in range(self.n_free):
            if h >> j & 1:
                self.members[self.n_members] = self.named[j]
                self.n_members += 1
        if extra:
            self.members[self.n_members] = self.extras[extra]
            self.n_members += 1
        return True

    cdef inline void mark(self, bint inside) noexcept nogil:
        cdef int64_t j
        for j in range(self.n_members):
            self.inside[self.members[j]] = (j + 1) * inside

    cdef void weigh(
        self, int64_t limit, const int32_t *reply, const double *skill, int64_t start, int64_t end
    ) noexcept nogil:
        cdef int64_t h, d, a, j, s
        cdef double prior, score, product, room, exposed = 0
        for a in range(start, end):
            exposed += skill[3 * a + 2] * (reply[a] >= 0)
        for h in range(N_EXTRAS << self.n_free):
            if not self.choose(h) or self.n_members > limit:
                for d in range(self.n_kinds):
                    self.scores[h * self.n_kinds + d] = -INFINITY
                continue
            prior, room = self.log_size[self.n_members], 1
            for j in range(self.n_members):
                s = self.members[j]
                prior += log(self.other_weight if s == self.n_choices else self.weight[s])
                room -= self.stray[s]
            self.mark(True)
            for d in range(self.n_kinds):
                score, product = prior + self.log_mix[<int>(self.n_members > 0), d], 1
                score -= self.rates[d, STRAY_AMONG if self.n_members else STRAY_BLANK] * max(room, 0) * exposed
                for a in range(start, end):
                    if reply[a] >= 0:
                        product *= self.likelihood(reply[a], d, skill + 3 * a, a, 0)
                        if product < 1e-100:
                            score, product = score + log(max(product, 1e-300)), 1
                self.scores[h * self.n_kinds + d] = score + log(product)
            self.mark(False)

    cdef inline double likelihood(
        self, int32_t reply, int64_t d, const double *skill, int64_t a, double share
    ) noexcept nogil:
        """Of one reply if the marked set is present, but for the chance of no further strays.

        A present choice is named, misnamed or missed. Each tick for an absent one is shared between a stray and the
        present ones that are still unaccounted for. With a share above 0, the events are counted.
        """
        cdef int64_t t, j, s, c, n = self.n_members
        cdef int64_t missing = MISS_ALONE if n == 1 else MISS_AMONG, straying = STRAY_AMONG if n else STRAY_BLANK
        cdef double miss, misname, flow, total, part, result = 1
        for j in range(n):
            self.free[j] = 1
        for t in range(self.tick_ptr[reply], self.tick_ptr[reply + 1]):
            j = self.inside[self.ticks[t]] - 1
            if j >= 0:
                self.free[j] = 0
        for j in range(n):
            s = self.members[j]
            miss = self.rate(d, missing, s, skill)
            result *= miss if self.free[j] else (1 - miss) * (1 - self.rate(d, MISNAME, s, skill))
            if share > 0:
                self.tally(d, missing, s, a, skill, 0, share)
                self.tally(d, MISNAME, s, a, skill, 0, share * (1 - self.free[j]))
        for t in range(self.tick_ptr[reply], self.tick_ptr[reply + 1]):
            c = self.ticks[t]
            if self.inside[c]:
                continue
            total = flow = self.rates[d, straying] * skill[2] * self.stray[c]
            for j in range(n):
                total += self.claim(j, c, d, missing, skill)
            result *= total
            if share > 0:
                self.by_answer[a, 2] += share * flow / total
                self.by_choice[c, 4] += share * flow / total
                self.by_rate[d, straying, 0] += share * flow / total
            if share > 0 or t + 1 < self.tick_ptr[reply + 1]:
                for j in range(n):
                    part = self.claim(j, c, d, missing, skill) / total
                    self.free[j] -= min(part, self.free[j])
                    if share > 0:
                        self.tally(d, MISNAME, self.members[j], a, skill, share * part, share * part)
                        self.count_misnaming(self.members[j] * self.n_choices + c, share * part)
        if share > 0:
            total = 1
            for j in range(n):
                self.tally(d, missing, self.members[j], a, skill, share * self.free[j], 0)
                total -= self.stray[self.members[j]]
            self.by_answer[a, 5] += share * max(total, 0) * self.rates[d, straying]
            self.by_rate[d, straying, 1] += share * max(total, 0) * skill[2]
        return result

    cdef inline double rate(self, int64_t d, int64_t column, int64_t s, const double *skill) noexcept nogil:
        cdef int64_t which = column == MISNAME
        return min(self.rates[d, column] * self.factors[s, which] * skill[which], MOST_RATE)

    cdef inline double claim(
        self, int64_t j, int64_t c, int64_t d, int64_t missing, const double *skill
    ) noexcept nogil:
        """The odds that member j was called c, against its being missed."""
        cdef int64_t s = self.members[j]
        if self.free[j] <= 0:
            return 0
        cdef double miss = self.rate(d, missing, s, skill)
        return self.free[j] * (1 - miss) / miss * self.rate(d, MISNAME, s, skill) * self.near[s, c]

    cdef inline void tally(
        self, int64_t d, int64_t column, int64_t s, int64_t a, const double *skill, double events, double trials
    ) noexcept nogil:
        cdef int64_t which = column == MISNAME
        self.by_answer[a, which] += events
        self.by_choice[s, which] += events
        self.by_rate[d, column, 0] += events
        self.by_answer[a, 3 + which] += trials * self.rates[d, column] * self.factors[s, which]
        self.by_choice[s, 2 + which] += trials * self.rates[d, column] * skill[which]
        self.by_rate[d, column, 1] += trials * self.factors[s, which] * skill[which]

    cdef inline void count_misnaming(self, int64_t cell, double share) noexcept nogil:
        if share > 0 and self.own_look[cell] == 0:
            self.cells[self.n_cells] = cell
            self.n_cells += 1
        self.own_look[cell] += share

    cdef double normalise(self) noexcept nogil:
        """Turns the scores into probabilities, and returns the log of their sum."""
        cdef int64_t j, n = (N_EXTRAS << self.n_free) * self.n_kinds
        cdef double top = -INFINITY, total = 0
        for j in range(n):
            top = max(top, self.scores[j])
        for j in range(n):
            self.scores[j] = exp(self.scores[j] - top) if self.scores[j] > top - 40 else 0
            total += self.scores[j]
        for j in range(n):
            self.scores[j] /= total
        return top + log(total)

    cdef inline double chance(self, int64_t h) noexcept nogil:
        cdef int64_t d
        cdef double total = 0
        for d in range(self.n_kinds):
            total += self.scores[h * self.n_kinds + d]
        return total

    cdef void temper(self, double power) noexcept nogil:
        cdef int64_t h, n = N_EXTRAS << self.n_free
        cdef double total = 0
        for h in range(n):
            self.chances[h] = self.chance(h)
            if power < 1 and self.chances[h] > 0:
                self.chances[h] = pow(self.chances[h], power)
            total += self.chances[h]
        for h in range(n):
            self.chances[h] /= total

    cdef void conclude(self, double favour, uint8_t *best, double *figures, float *present) noexcept nogil:
        """The label names only what was ticked, and is blank only if someone said so."""
        cdef int64_t h, j, s, chosen = -1
        cdef double chance, cost, most = 0
        for h in range(0 if self.any_blank or self.n_forced else 1, 1 << self.n_free):
            chance, cost = self.chances[h], 1
            if favour > 0 and chance > PLAUSIBLE:
                for j in range(self.n_free):
                    if h >> j & 1 and self.backed[j]:
                        cost = max(cost, self.stake[self.named[j]] / self.stake[self.n_choices])
                chance *= pow(cost, favour)
            if chosen < 0 or chance > most * (1 + CB_MARGIN):
                chosen, most = h, chance
        self.choose(chosen)
        for j in range(self.n_choices // 8 + 1):
            best[j] = 0
        for j in range(self.n_members):
            best[self.members[j] >> 3] |= 1 << (self.members[j] & 7)
        figures[0], figures[1] = self.chances[chosen], 0
        for h in range(N_EXTRAS << self.n_free):
            chance, cost = self.chances[h], 1
            if chance > 0 and self.choose(h):
                for j in range(self.n_members):
                    s = self.members[j]
                    if not best[s >> 3] >> (s & 7) & 1:
                        cost = max(cost, self.stake[s])
                    if present != NULL and s < self.n_choices:
                        present[s] += <float>chance
                if present != NULL and not self.n_members:
                    present[self.n_choices] = <float>chance
                figures[1] += chance * cost * (h != chosen)

    cdef void count(self, const int32_t *reply, const double *skill, int64_t start, int64_t end) noexcept nogil:
        cdef int64_t h, d, a, j, s, c
        cdef double share
        self.n_cells = 0
        for h in range(N_EXTRAS << self.n_free):
            if self.chance(h) > NEGLIGIBLE and self.choose(h):
                self.mark(True)
                for d in range(self.n_kinds):
                    share = self.scores[h * self.n_kinds + d]
                    self.size_counts[self.n_members, d] += share
                    for j in range(self.n_members):
                        self.by_choice[self.members[j], 5] += share
                    for a in range(start, end if share > NEGLIGIBLE else start):
                        if reply[a] >= 0:
                            self.likelihood(reply[a], d, skill + 3 * a, a, share)
                self.mark(False)
        for j in range(self.n_cells):
            s, c = self.cells[j] // self.n_choices, self.cells[j] % self.n_choices
            share, self.own_look[self.cells[j]] = self.own_look[self.cells[j]], 0
            self.look_counts[s, c] += share
            self.look_squares[s, c] += share * share
