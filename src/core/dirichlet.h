/* Step 1 of variational Bayes. `dirichlet` in sweep.pxi describes the arguments. */
#ifndef CB_DIRICHLET_H
#define CB_DIRICHLET_H

#include "special.h"

#define CB_RUN 256 /* values that pass through each short loop together: one long loop would wait on its own chain */

/* Replaces each 1e-100 < x < 1e30 by digamma(x), and gives lgamma(x): Stirling's series at x + 8, brought back by the
   recurrence. */
CB_INLINE void cb_digamma_lgamma(double *restrict x, double *restrict lgamma, int64_t n) {
    double product[CB_RUN], log_z[CB_RUN];
    for (int64_t i = 0; i < n; i++) log_z[i] = cb_log(x[i] + 8);
    for (int64_t i = 0; i < n; i++) {
        double u = x[i] * (x[i] + 7), low = u * (u + 6), high = (u + 10) * (u + 12);
        product[i] = low * high; /* x (x + 1) ... (x + 7) */
        double slope = (2 * x[i] + 7) * ((2 * u + 6) * high + low * (2 * u + 22));
        double z = x[i] + 8, shared = 1 / (z * product[i]), r = shared * product[i], w = r * r;
        double tail = 1. / 12 - w * (1. / 120 - w * (1. / 252 - w * (1. / 240 - w * (1. / 132 - w * (691. / 32760)))));
        x[i] = log_z[i] - 0.5 * r - w * tail - slope * (shared * z);
        tail = 1. / 12 - w * (1. / 360 - w * (1. / 1260 - w * (1. / 1680 - w * (1. / 1188 - w * (691. / 360360)))));
        lgamma[i] = (z - 0.5) * log_z[i] - z + 0.9189385332046728 + r * tail;
    }
    for (int64_t i = 0; i < n; i++) lgamma[i] -= cb_log(product[i]);
}

/* The same for any n. Adds the log-gammas to sums, which has CB_RUN entries. */
CB_CLONED void cb_digammas(double *restrict x, int64_t n, double *restrict sums) {
    for (int64_t start = 0; start < n; start += CB_RUN) {
        double lgamma[CB_RUN];
        int64_t size = n - start < CB_RUN ? n - start : CB_RUN;
        cb_digamma_lgamma(x + start, lgamma, size);
        for (int64_t i = 0; i < size; i++) sums[i] += lgamma[i];
    }
}

static int64_t cb_dirichlet_room(int64_t n_labels, int64_t width) { return (1 + 4 * CB_RUN / (n_labels * width)) * width; }

CB_INLINE void cb_dirichlet_width(const double *restrict counts, const double *restrict alpha0, int own,
                                  double *restrict table, double *restrict columns, int64_t n, int64_t n_labels,
                                  double *total, int64_t width) {
    const int64_t cells = n_labels * width, block = cb_dirichlet_room(n_labels, width) / width;
    double of_cells[CB_RUN] = {0}, of_columns[CB_RUN] = {0};
    for (int64_t start = 0; start < n; start += block) {
        const int64_t size = n - start < block ? n - start : block;
        for (int64_t k = start; k < start + size; k++) {
            double *restrict alpha = table + k * cells, *restrict sum = columns + (k - start) * width;
            for (int64_t at = 0; at < cells; at++) alpha[at] = counts[k * cells + at] + alpha0[own * k * cells + at];
            for (int64_t j = 0; j < width; j++) sum[j] = 0;
            for (int64_t label = 0; label < n_labels; label++)
                for (int64_t j = 0; j < width; j++) sum[j] += alpha[label * width + j];
        }
        cb_digammas(table + start * cells, size * cells, of_cells);
        cb_digammas(columns, size * width, of_columns);
        for (int64_t k = 0; k < size; k++)
            for (int64_t label = 0; label < n_labels; label++)
                for (int64_t j = 0; j < width; j++)
                    table[(start + k) * cells + label * width + j] -= columns[k * width + j];
    }
    for (int i = 0; i < CB_RUN; i++) *total += of_cells[i] - of_columns[i];
}

CB_CLONED double cb_dirichlet(const double *counts, const double *alpha0, int own, double *table, double *scratch,
                              int64_t n, int64_t n_labels, int64_t width) {
    double total = 0;
    CB_BY_WIDTH(width, cb_dirichlet_width, counts, alpha0, own, table, scratch, n, n_labels, &total)
    return total;
}

#endif
