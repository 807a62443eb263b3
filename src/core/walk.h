/* The sequential update of De Lellis et al. (equations 11 and 12), for any number of classes. */
#ifndef CB_WALK_H
#define CB_WALK_H

#include <math.h>

#include "rows.h"

#define CB_MARGIN 1e-9 /* in log-odds: counts make a posterior equal to the threshold common, and that does not stop */

/* `walk` in sequential.pxi describes the fields. */
typedef struct {
    const int64_t *indptr;
    const int32_t *order, *worker, *label, *source, *row, *names_class;
    const double *table, *prior, *power, *worth, *lead, *temper, *opening, *ladder;
    int64_t n_labels, prior_stride, last_power, n_rungs, least, most;
    double *scores, *trail;
    int32_t *used, *passed, *rungs;
} cb_walk_arguments;

/* How many rungs the leading class is above, given that some are passed already and some are not. */
CB_INLINE int64_t cb_climb(const double *scores, const double *ladder, int64_t passed, int64_t n_rungs,
                           double log_rivals, int64_t width) {
    double top = scores[0], second = -INFINITY, rest = 0;
    int64_t leader = 0;
    for (int64_t j = 1; j < width; j++) {
        double lower = scores[j] > top ? top : scores[j];
        second = lower > second ? lower : second;
        leader = scores[j] > top ? j : leader;
        top = scores[j] > top ? scores[j] : top;
    }
    /* The lead over the runner-up bounds the log-odds on both sides, and settles most steps with no exponential. */
    const double *rungs = ladder + leader * n_rungs, next = rungs[passed];
    double odds = top - second - CB_MARGIN;
    if (odds <= next) return passed;
    if (odds > rungs[n_rungs - 1] + log_rivals) return n_rungs;
    for (int64_t j = 0; width > 2 && j < width; j++) {
        double x = scores[j] < top ? scores[j] - top + next + CB_MARGIN : CB_UNDERFLOW;
        rest += cb_exp(x > CB_UNDERFLOW ? x : CB_UNDERFLOW);
    }
    if (rest >= 1 || n_rungs == 1) return passed + (rest < 1);
    if (width > 2) odds = next - log(rest);
    for (int64_t rung = passed = 0; rung < n_rungs; rung++) passed += odds > rungs[rung];
    return passed;
}

/* Between whole numbers of votes, the reciprocal of the power is linear. */
CB_INLINE double cb_power(const double *power, int64_t last, double votes) {
    if (!(votes >= 0 && votes < last)) return power[last];
    int64_t below = (int64_t)votes;
    double low = power[below], high = power[below + 1];
    return votes == below ? low : low * high / (high + (votes - below) * (low - high));
}

CB_INLINE void cb_walk_width(const cb_walk_arguments *given, int64_t first, int64_t end, double *restrict wide,
                             int traced, int weighed, int64_t width) {
    const cb_walk_arguments w = *given;
    const int64_t n_rungs = traced ? w.n_rungs : 1;
    const double log_rivals = width > 1 ? log((double)(width - 1)) : 0;
    for (int64_t i = first; i < end; i++) {
        double narrow[2 * CB_NARROW], *sums = width <= CB_NARROW ? narrow : wide, *scores = sums + width;
        const double *prior = w.prior + i * w.prior_stride;
        int64_t start = w.indptr[i], size = w.indptr[i + 1] - start, step = 0, passed = 0;
        int64_t count = 0; /* of the votes, where each is worth 1 */
        double votes = 0;
        size = size < w.most ? size : w.most;
        for (int64_t j = 0; j < width; j++) sums[j] = prior[j] > -INFINITY ? 0 : -INFINITY;
        if (!traced && !w.ladder && !w.order) { /* nothing stops, so add all at once; or start again, if no class is left */
            const int64_t ahead = start + size + CB_AHEAD <= w.indptr[end] ? CB_AHEAD : 0;
            for (int64_t a = start; a < start + size; a++) {
                int64_t row = w.row[w.label[a]], source = w.source[w.worker[a]], next = w.row[w.label[a + ahead]];
                cb_prefetch_row(w.table + (w.source[w.worker[a + ahead]] * w.n_labels + next * (next > 0)) * width, width);
                if (row < 0) continue;
                cb_add_row(sums, w.table + (source * w.n_labels + row) * width, width);
                count += w.names_class[row];
                if (weighed) votes += w.names_class[row] * (w.worth ? w.worth[source] : 1);
            }
            for (int64_t j = 0; j < width; j++) step = sums[j] > -INFINITY ? size : step;
            if (!step) {
                count = 0, votes = 0;
                for (int64_t j = 0; j < width; j++) sums[j] = prior[j] > -INFINITY ? 0 : -INFINITY;
            }
        }
        for (;;) {
            int checks = w.ladder && step >= w.least && (!traced || passed < n_rungs);
            int64_t before = passed;
            if (checks || step == size) {
                double power = weighed ? cb_power(w.power, w.last_power, votes)
                                       : w.power[count < w.last_power ? count : w.last_power];
                for (int64_t j = 0; j < width; j++) scores[j] = prior[j] + power * sums[j];
                if (weighed && w.lead && votes)
                    for (int64_t j = 0; j < width; j++) scores[j] += (power - 1) * w.lead[j];
                if (weighed && w.temper && votes)
                    for (int64_t j = 0; j < width; j++) scores[j] *= w.temper[i];
                if (weighed && w.opening && !votes)
                    for (int64_t j = 0; j < width; j++) scores[j] += w.opening[i * width + j];
                if (checks) passed = cb_climb(scores, w.ladder, traced ? passed : 0, n_rungs, log_rivals, width);
                if (!traced && (passed || step == size)) break;
            }
            if (traced && step) {
                w.rungs[start + step - 1] = (int32_t)passed;
                if (passed > before || step == size)
                    for (int64_t j = 0; j < width; j++) w.trail[(start + step - 1) * width + j] = scores[j];
            }
            if (traced && step == size) break;
            int64_t a = w.order ? w.order[start + step] : start + step, row = w.row[w.label[a]];
            step++;
            if (row < 0) continue;
            int64_t source = w.source[w.worker[a]];
            const double *evidence = w.table + (source * w.n_labels + row) * width;
            int possible = sums[0] + evidence[0] > -INFINITY;
            for (int64_t j = 1; j < width && !possible; j++) possible = sums[j] + evidence[j] > -INFINITY;
            if (!possible) continue; /* an answer that would leave no class possible changes nothing */
            for (int64_t j = 0; j < width; j++) sums[j] += evidence[j];
            count += w.names_class[row];
            votes += w.names_class[row] * (w.worth ? w.worth[source] : 1);
        }
        for (int64_t j = 0; j < width; j++) w.scores[i * width + j] = scores[j];
        w.used[i] = (int32_t)step;
        w.passed[i] = (int32_t)passed;
    }
}

/* Leaves the log posteriors of tasks first..end in scores, not yet normalised. wide is scratch for two rows. */
CB_CLONED void cb_walk(const cb_walk_arguments *w, int64_t first, int64_t end, double *wide, int64_t width) {
    if (w->rungs) CB_BY_WIDTH(width, cb_walk_width, w, first, end, wide, 1, 1)
    else if (w->worth || w->lead || w->temper || w->opening) CB_BY_WIDTH(width, cb_walk_width, w, first, end, wide, 0, 1)
    else CB_BY_WIDTH(width, cb_walk_width, w, first, end, wide, 0, 0)
}

#endif
