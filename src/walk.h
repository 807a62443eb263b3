/* The sequential update of De Lellis et al. (equations 11 and 12), for any number of classes. */
#ifndef CB_WALK_H
#define CB_WALK_H

#include <math.h>

#include "rows.h"

#define CB_MARGIN 1e-9 /* in log-odds: counts make a posterior equal to the threshold common, and that does not stop */

/* `walk` in sequential.pxi describes the fields. */
typedef struct {
    const int64_t *indptr;
    const int32_t *order, *worker, *label, *source, *row;
    const uint8_t *names_class;
    const double *table, *prior, *power, *log_odds;
    int64_t n_labels, prior_stride, last_power, least, most;
    double *scores;
    int32_t *used;
    int8_t *stopped;
} cb_walk_arguments;

CB_INLINE int cb_passes(const double *scores, const double *log_odds, double log_rivals, int64_t width) {
    double top = scores[0], second = -INFINITY, wanted = log_odds[0];
    for (int64_t j = 1; j < width; j++) {
        double lower = scores[j] > top ? top : scores[j];
        second = lower > second ? lower : second;
        wanted = scores[j] > top ? log_odds[j] : wanted;
        top = scores[j] > top ? scores[j] : top;
    }
    /* The lead over the runner-up bounds the log-odds on both sides, and settles most steps with no exponential. */
    wanted += CB_MARGIN;
    if (top - second <= wanted) return 0;
    if (top - second > wanted + log_rivals) return 1;
    double rest = 0;
    for (int64_t j = 0; j < width; j++) {
        double x = scores[j] < top ? scores[j] - top + wanted : CB_UNDERFLOW;
        rest += cb_exp(x > CB_UNDERFLOW ? x : CB_UNDERFLOW);
    }
    return rest < 1;
}

CB_INLINE void cb_walk_width(const cb_walk_arguments *given, int64_t first, int64_t end, double *restrict wide,
                             int64_t width) {
    const cb_walk_arguments w = *given;
    const double log_rivals = width > 1 ? log((double)(width - 1)) : 0;
    for (int64_t i = first; i < end; i++) {
        double narrow[2 * CB_NARROW], *sums = width <= CB_NARROW ? narrow : wide, *scores = sums + width;
        const double *prior = w.prior + i * w.prior_stride;
        int64_t start = w.indptr[i], size = w.indptr[i + 1] - start, step = 0, votes = 0;
        int done = 0;
        size = size < w.most ? size : w.most;
        for (int64_t j = 0; j < width; j++) sums[j] = prior[j] > -INFINITY ? 0 : -INFINITY;
        for (;;) {
            int checks = w.log_odds && step >= w.least;
            if (checks || step == size) {
                double power = w.power[votes < w.last_power ? votes : w.last_power];
                for (int64_t j = 0; j < width; j++) scores[j] = prior[j] + power * sums[j];
                done = checks && cb_passes(scores, w.log_odds, log_rivals, width);
                if (done || step == size) break;
            }
            int64_t a = w.order ? w.order[start + step] : start + step, row = w.row[w.label[a]];
            step++;
            if (row < 0) continue;
            const double *evidence = w.table + (w.source[w.worker[a]] * w.n_labels + row) * width;
            int possible = sums[0] + evidence[0] > -INFINITY;
            for (int64_t j = 1; j < width && !possible; j++) possible = sums[j] + evidence[j] > -INFINITY;
            if (!possible) continue; /* an answer that would leave no class possible changes nothing */
            for (int64_t j = 0; j < width; j++) sums[j] += evidence[j];
            votes += w.names_class[row];
        }
        for (int64_t j = 0; j < width; j++) w.scores[i * width + j] = scores[j];
        w.used[i] = (int32_t)step;
        w.stopped[i] = (int8_t)done;
    }
}

/* Leaves the log posteriors of tasks first..end in scores, not yet normalised. wide is scratch for two rows. */
CB_CLONED void cb_walk(const cb_walk_arguments *w, int64_t first, int64_t end, double *wide, int64_t width) {
    CB_BY_WIDTH(width, cb_walk_width, w, first, end, wide)
}

#endif
