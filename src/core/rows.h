/* The inner loops of the sweep. A segment is indptr[i]..indptr[i + 1]; all matrices are row-major. */
#ifndef CB_ROWS_H
#define CB_ROWS_H

#include "special.h"

#define CB_BLOCK 128   /* segments handled at a time, so that their rows stay in the first-level cache */
#define CB_NARROW 16   /* the widest row that is held in registers */
#define CB_AHEAD 32    /* how many entries ahead a row is prefetched */

/* to += from. Explicit vectors, because compilers leave so short a loop scalar. */
CB_INLINE void cb_add_row(double *restrict to, const double *restrict from, int64_t width) {
#if defined(__GNUC__)
    typedef double quad __attribute__((vector_size(32), aligned(8)));
    typedef double pair __attribute__((vector_size(16), aligned(8)));
    int64_t j = 0;
    for (; j + 4 <= width; j += 4) *(quad *)(to + j) += *(const quad *)(from + j);
    if (j + 2 <= width) { *(pair *)(to + j) += *(const pair *)(from + j); j += 2; }
    if (j < width) to[j] += from[j];
#else
    for (int64_t j = 0; j < width; j++) to[j] += from[j];
#endif
}

CB_INLINE void cb_prefetch_row(const double *row, int64_t width) {
    for (int64_t j = 0; j < width - 1; j += 8) CB_PREFETCH(row + j);
    if (width > 2) CB_PREFETCH(row + width - 1);
}

CB_INLINE void cb_gather_width(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index,
                               const double *restrict table, double *restrict out, int64_t width) {
    for (int64_t i = 0; i < n; i++) {
        double narrow[CB_NARROW], *sum = width <= CB_NARROW ? narrow : out + i * width;
        for (int64_t j = 0; j < width; j++) sum[j] = 0;
        for (int64_t a = indptr[i], end = indptr[i + 1]; a < end; a++) {
            if (width > 1 && a + CB_AHEAD < n_index) cb_prefetch_row(table + index[a + CB_AHEAD] * width, width);
            cb_add_row(sum, table + index[a] * width, width);
        }
        if (width <= CB_NARROW) memcpy(out + i * width, narrow, width * sizeof(double));
    }
}

/* out[i] = the sum of table[index[a]] over segment i */
CB_CLONED void cb_gather(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index, const double *table,
                         double *out, int64_t width) {
    if (width == 1) cb_gather_width(indptr, n, index, n_index, table, out, 1);
    else CB_BY_WIDTH(width, cb_gather_width, indptr, n, index, n_index, table, out)
}

CB_INLINE void cb_scatter_width(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index,
                                const double *restrict q, double *restrict counts, int64_t width) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t a = indptr[i], end = indptr[i + 1]; a < end; a++) {
            if (a + CB_AHEAD < n_index) cb_prefetch_row(counts + index[a + CB_AHEAD] * width, width);
            cb_add_row(counts + index[a] * width, q + i * width, width);
        }
}

/* counts[index[a]] += q[i] for every entry a of segment i */
CB_CLONED void cb_scatter(const int64_t *indptr, int64_t n, const int32_t *index, int64_t n_index, const double *q,
                          double *counts, int64_t width) {
    CB_BY_WIDTH(width, cb_scatter_width, indptr, n, index, n_index, q, counts)
}

CB_INLINE void cb_softmax_width(double *restrict q, int64_t n, const double *restrict prior, double *restrict shifted,
                                double *restrict totals, double *restrict sums, int64_t width) {
    double norm[CB_BLOCK], mean[CB_BLOCK], peak[CB_BLOCK];
    for (int64_t i = 0; i < n; i++) {
        double top = q[i * width] + prior[0];
        for (int64_t j = 1; j < width; j++) {
            double score = q[i * width + j] + prior[j];
            top = score > top ? score : top;
        }
        for (int64_t j = 0; j < width; j++) shifted[i * width + j] = (q[i * width + j] + prior[j]) - top;
        peak[i] = top;
    }
    for (int64_t a = 0; a < n * width; a++) {
        shifted[a] = shifted[a] > CB_UNDERFLOW ? shifted[a] : CB_UNDERFLOW;
        q[a] = cb_exp(shifted[a]);
    }
    for (int64_t i = 0; i < n; i++) {
        double sum = 0, weighted = 0;
        for (int64_t j = 0; j < width; j++) {
            sum += q[i * width + j];
            weighted += q[i * width + j] * shifted[i * width + j];
        }
        double scale = 1 / sum;
        for (int64_t j = 0; j < width; j++) totals[j] += q[i * width + j] *= scale;
        norm[i] = sum;
        mean[i] = weighted * scale;
    }
    for (int64_t i = 0; i < n; i++) norm[i] = cb_log(norm[i]);
    double entropy = 0, evidence = 0;
    for (int64_t i = 0; i < n; i++) {
        entropy += norm[i] - mean[i];
        evidence += norm[i] + peak[i];
    }
    sums[0] += entropy;
    sums[1] += evidence;
}

/* Replaces n <= CB_BLOCK rows of q by softmax(row + prior). Adds the rows to totals, their entropy to sums[0] and
   their log normalisers to sums[1]. shifted is scratch space of q's size. */
CB_CLONED void cb_softmax(double *q, int64_t n, const double *prior, double *shifted, double *totals, double *sums,
                          int64_t width) {
    CB_BY_WIDTH(width, cb_softmax_width, q, n, prior, shifted, totals, sums)
}

#endif
