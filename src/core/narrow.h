/* The inner loops of a large sweep, whose cost is its scattered reads. So its rows are short: 32-bit fixed point,
   summed exactly in doubles. Up to CB_FEW classes, a row leaves out the first: log-likelihoods are relative to it, and
   its probability is what the others leave. With more, a task that is sure of its class has no row of posteriors. */
#ifndef CB_NARROW_H
#define CB_NARROW_H

#include <math.h>

#include "rows.h"

#define CB_FEW 9
#define CB_NAT 16777216.0   /* 2^24: a log-likelihood of 1 */
#define CB_VETO (-127.0)    /* the least log-likelihood, relative to the highest of its row */
#define CB_ONE 1073741824.0 /* 2^30: a probability of 1 */
#define CB_SURE (-13.9)     /* a task is sure if every other class has odds under 2^-20 */
#define CB_FAR 64           /* cache lines that are prefetched */
#define CB_TASKS 32

CB_INLINE int64_t cb_stride(int64_t width) {
    return width <= 2 ? 1 : width <= 3 ? 2 : width <= 5 ? 4 : width <= CB_FEW ? 8 : (width + 15) / 16 * 16;
}

/* Whether so many rows lie too far from the core to be read without prefetching. */
static int cb_far(int64_t n_rows, int64_t width) { return n_rows * cb_stride(width) * 4 > 1 << 20; }

/* exp(x) for x <= 0, in single precision. Its argument must come from cb_bounded. */
CB_INLINE float cb_expf(float x) {
    const float magic = 12582912.f; /* 1.5 * 2^23 */
    float shifted = x * 1.44269504f + magic, k = shifted - magic, scale;
    float r = (x - k * 0.693359375f) + k * 2.12194440e-4f, r2 = r * r;
    float high = (1.f / 24 + r * (1.f / 120)) + r2 * (1.f / 720 + r * (1.f / 5040));
    uint32_t bits;
    memcpy(&bits, &shifted, 4);
    bits = (bits + 127) << 23;
    memcpy(&scale, &bits, 4);
    return (1 + (r + r2 * ((0.5f + r * (1.f / 6)) + r2 * high))) * scale;
}

CB_INLINE float cb_bounded(double x) { return (float)x > -60.f ? (float)x : -60.f; }

CB_INLINE int32_t cb_rounded(double x) { return (int32_t)cb_bits(x + 6755399441055744.0); }

CB_INLINE double cb_highest(const double *x, int64_t n) {
    double top[8];
    if (n < 8) {
        for (int64_t j = 0; j < n; j++) top[0] = !j || x[j] > top[0] ? x[j] : top[0];
        return top[0];
    }
    memcpy(top, x + n - 8, sizeof top);
    for (int64_t j = 0; j + 8 < n; j += 8)
        CB_KEEP_LOOP for (int lane = 0; lane < 8; lane++) top[lane] = x[j + lane] > top[lane] ? x[j + lane] : top[lane];
    for (int half = 4; half; half /= 2)
        for (int lane = 0; lane < half; lane++) top[lane] = top[lane + half] > top[lane] ? top[lane + half] : top[lane];
    return top[0];
}

CB_INLINE void cb_narrow_width(const double *restrict table, const double *restrict sizes, int32_t *restrict out,
                               int64_t n, double *total, int64_t width) {
    const int64_t skip = width <= CB_FEW, stride = cb_stride(width);
    for (int64_t i = 0; i < n; i++) {
        const double *row = table + i * width, least = cb_highest(row, width) + CB_VETO;
        const double base = skip ? (row[0] > least ? row[0] : least) : least - CB_VETO;
        for (int64_t j = skip; j < width; j++)
            out[i * stride + j - skip] = cb_rounded(((row[j] > least ? row[j] : least) - base) * CB_NAT);
        *total += sizes[i] ? sizes[i] * base : 0;
    }
}

/* Returns what the narrow rows leave out of the log-likelihood, if so many answers have each. */
CB_CLONED double cb_narrow(const double *table, const double *sizes, int32_t *out, int64_t n, int64_t width) {
    double total = 0;
    CB_BY_WIDTH(width, cb_narrow_width, table, sizes, out, n, &total)
    return total;
}

/* sum[:lanes] = the entries from `first` on of the rows that index[start:end] lists, with lanes at most 16. */
CB_INLINE void cb_sum_lanes(const int32_t *index, int64_t start, int64_t end, int64_t n_index,
                            const int32_t *restrict first, int64_t stride, double *restrict sum, int far, int lanes) {
    const int64_t ahead = stride <= 16 ? CB_FAR : 1 + CB_FAR * 16 / stride;
    const int32_t *coming = index + (end + ahead <= n_index ? ahead : 0);
#if defined(__GNUC__)
    if (lanes == 4 || lanes == 8) { /* explicit vectors, as in cb_add_row */
        typedef double quad __attribute__((vector_size(32), aligned(8)));
        quad low = {0, 0, 0, 0}, high = low;
        for (int64_t a = start; a < end; a++) {
            const int32_t *row = first + index[a] * stride;
            if (far) CB_PREFETCH(first + coming[a] * stride);
            low += (quad){row[0], row[1], row[2], row[3]};
            if (lanes == 8) high += (quad){row[4], row[5], row[6], row[7]};
        }
        *(quad *)sum = low;
        if (lanes == 8) *(quad *)(sum + 4) = high;
        return;
    }
#endif
    if (lanes <= 2) {
        int64_t low = 0, high = 0;
        CB_KEEP_LOOP for (int64_t a = start; a < end; a++) {
            if (far) CB_PREFETCH(first + coming[a] * stride);
            low += first[index[a] * stride];
            if (lanes == 2) high += first[index[a] * stride + 1];
        }
        sum[0] = (double)low;
        if (lanes == 2) sum[1] = (double)high;
        return;
    }
    double line[16] = {0};
    for (int64_t a = start; a < end; a++) {
        const int32_t *row = first + index[a] * stride;
        CB_PREFETCH(first + coming[a] * stride);
        CB_KEEP_LOOP for (int lane = 0; lane < lanes; lane++) line[lane] += row[lane];
    }
    memcpy(sum, line, lanes * sizeof(double));
}

/* `narrow_sweep` in narrow.pxi describes the fields. prior, totals and scratch have room for a padded row. */
typedef struct {
    const int64_t *indptr;
    const int32_t *rows, *gold, *table;
    const double *prior, *offset;
    int32_t *q, *sure;
    int64_t *counts;
    double *totals, *scratch, entropy, log_evidence;
    int64_t n, width;
    int far;
} cb_narrow_arguments;

/* A task's own prior and its gold, for scores that lie so far apart. */
CB_INLINE void cb_overrule(const cb_narrow_arguments *s, int64_t task, double *scores, int64_t apart) {
    for (int64_t j = 0; s->offset && j < s->width; j++) scores[j * apart] += s->offset[task * s->width + j];
    for (int64_t j = 0; s->gold && s->gold[task] >= 0 && j < s->width; j++)
        if (j != s->gold[task]) scores[j * apart] = -INFINITY;
}

/* counts[rows[a]] += q for the answers start..end of a task */
CB_INLINE void cb_add_task(const int32_t *rows, int64_t start, int64_t end, int64_t n_rows, const int32_t *q,
                           int64_t *restrict counts, int far, int stride) {
    const int32_t *coming = rows + (end + CB_FAR <= n_rows ? CB_FAR : 0);
#if defined(__GNUC__)
    if (stride >= 4) {
        typedef int64_t quad __attribute__((vector_size(32), aligned(8)));
        const quad low = {q[0], q[1], q[2], q[3]}, high = {q[stride - 4], q[stride - 3], q[stride - 2], q[stride - 1]};
        for (int64_t a = start; a < end; a++) {
            quad *row = (quad *)(counts + (int64_t)rows[a] * stride);
            if (far) CB_PREFETCH(counts + (int64_t)coming[a] * stride);
            row[0] += low;
            if (stride == 8) row[1] += high;
        }
        return;
    }
#endif
    for (int64_t a = start; a < end; a++) {
        if (far) CB_PREFETCH(counts + (int64_t)coming[a] * stride);
        for (int j = 0; j < stride; j++) counts[(int64_t)rows[a] * stride + j] += q[j];
    }
}

#define CB_EACH_TASK CB_KEEP_LOOP for (int i = 0; i < CB_TASKS; i++)

/* Steps 2 and 3. CB_TASKS tasks are laid out class by class, so that each vector lane has a task. */
CB_INLINE void cb_few_classes(cb_narrow_arguments *given, int stride) {
    const cb_narrow_arguments s = *given;
    double sums[CB_TASKS * 8], scores[CB_FEW][CB_TASKS], totals[CB_FEW][CB_TASKS] = {{0}};
    double entropy[CB_TASKS] = {0}, evidence[CB_TASKS] = {0}, real[CB_TASKS];
    float chances[CB_FEW][CB_TASKS];
    int32_t shares[CB_FEW][CB_TASKS] = {{0}}, last[CB_TASKS * 8];
    CB_EACH_TASK real[i] = 1;
    for (int64_t start = 0; start < s.n; start += CB_TASKS) {
        const int64_t size = s.n - start < CB_TASKS ? s.n - start : CB_TASKS, *at = s.indptr + start;
        double top[CB_TASKS], norm[CB_TASKS], scale[CB_TASKS];
        float mean[CB_TASKS];
        int32_t *restrict q = size < CB_TASKS ? last : s.q + start * stride;
        for (int64_t i = 0; s.far && i < size; i++)
            cb_sum_lanes(s.rows, at[i], at[i + 1], s.indptr[s.n], s.table, stride, sums + i * stride, 1, stride);
        for (int64_t i = 0; !s.far && i < size; i++)
            cb_sum_lanes(s.rows, at[i], at[i + 1], s.indptr[s.n], s.table, stride, sums + i * stride, 0, stride);
        for (int64_t i = size; i < CB_TASKS; i++) real[i] = 0, memset(sums + i * stride, 0, stride * sizeof(double));
        CB_EACH_TASK scores[0][i] = s.prior[0], norm[i] = 0, mean[i] = 0;
        CB_EACH_TASK for (int j = 0; j < stride; j++)
            scores[1 + j][i] = sums[i * stride + j] * (1 / CB_NAT) + s.prior[1 + j];
        for (int64_t i = 0; (s.offset || s.gold) && i < size; i++) cb_overrule(&s, start + i, &scores[0][i], CB_TASKS);

        CB_EACH_TASK top[i] = scores[0][i];
        for (int64_t j = 1; j < s.width; j++) CB_EACH_TASK top[i] = scores[j][i] > top[i] ? scores[j][i] : top[i];
        for (int64_t j = 0; j < s.width; j++) CB_EACH_TASK {
            float x = cb_bounded(scores[j][i] - top[i]), chance = chances[j][i] = cb_expf(x);
            norm[i] += chance;
            mean[i] += chance * x;
        }
        CB_EACH_TASK {
            double logarithm = cb_log(norm[i]);
            scale[i] = real[i] / norm[i];
            entropy[i] += real[i] * logarithm - mean[i] * scale[i];
            evidence[i] += real[i] * (logarithm + top[i]);
        }
        for (int64_t j = 0; j < s.width; j++) CB_EACH_TASK {
            double share = chances[j][i] * scale[i];
            totals[j][i] += share;
            shares[j][i] = (int32_t)(share * CB_ONE);
        }
        CB_EACH_TASK for (int j = 0; j < stride; j++) q[i * stride + j] = shares[1 + j][i];
        for (int64_t i = 0; s.far && i < size; i++)
            cb_add_task(s.rows, at[i], at[i + 1], s.indptr[s.n], q + i * stride, s.counts, 1, stride);
        for (int64_t i = 0; !s.far && i < size; i++)
            cb_add_task(s.rows, at[i], at[i + 1], s.indptr[s.n], q + i * stride, s.counts, 0, stride);
        if (size < CB_TASKS) memcpy(s.q + start * stride, q, size * stride * sizeof(int32_t));
    }
    for (int i = 0; i < CB_TASKS; i++) {
        given->entropy += entropy[i], given->log_evidence += evidence[i];
        for (int64_t j = 0; j < s.width; j++) s.totals[j] += totals[j][i];
    }
}

#define CB_EACH_CLASS                                 \
    for (int64_t line = 0; line < stride; line += 16) \
        CB_KEEP_LOOP for (int64_t lane = 0, j = line; lane < 16; lane++, j++)

/* Step 2. The lanes have a task's classes, and its arithmetic hides the wait for the next task's rows. */
CB_INLINE void cb_many_classes(cb_narrow_arguments *s, int64_t stride) {
    double *restrict scores = s->scratch, *restrict totals = s->totals;
    const double *restrict prior = s->prior;
    for (int64_t task = 0; task < s->n; task++) {
        const int64_t *at = s->indptr + task;
        for (int64_t line = 0; line < stride; line += 16)
            cb_sum_lanes(s->rows, at[0], at[1], s->indptr[s->n], s->table + line, stride, scores + line, 1, 16);
        for (int64_t j = 0; j < stride; j++) scores[j] = scores[j] * (1 / CB_NAT) + prior[j];
        cb_overrule(s, task, scores, 1);
        const double top = cb_highest(scores, stride);
        int64_t possible = 0; /* their number << 32, and the sum of their codes */
        for (int64_t j = 0; j < stride; j++) possible += scores[j] > top + CB_SURE ? j + ((int64_t)1 << 32) : 0;
        s->sure[task] = possible >> 32 == 1 ? (int32_t)possible : -1;
        s->log_evidence += top;
        if (s->sure[task] >= 0) {
            totals[s->sure[task]] += 1;
            continue;
        }
        double norms[16] = {0}, norm = 0;
        float means[16] = {0}, mean = 0;
        for (int64_t j = 0; j < stride; j++) scores[j] -= top;
        CB_EACH_CLASS {
            float x = cb_bounded(scores[j]), chance = cb_expf(x);
            norms[lane] += scores[j] = chance;
            means[lane] += chance * x;
        }
        for (int lane = 0; lane < 16; lane++) norm += norms[lane], mean += means[lane];
        const double scale = 1 / norm, logarithm = cb_log(norm);
        int32_t *restrict q = s->q + task * stride;
        for (int64_t j = 0; j < stride; j++) totals[j] += scores[j] * scale, q[j] = (int32_t)(scores[j] * scale * CB_ONE);
        s->entropy += logarithm - mean * scale, s->log_evidence += logarithm;
    }
}

CB_CLONED void cb_narrow_sweep(cb_narrow_arguments *s) {
    switch (cb_stride(s->width)) {
    case 1: cb_few_classes(s, 1); break;
    case 2: cb_few_classes(s, 2); break;
    case 4: cb_few_classes(s, 4); break;
    case 8: cb_few_classes(s, 8); break;
    default: cb_many_classes(s, (s->width + 15) & -16);
    }
}

CB_INLINE void cb_collect_width(int64_t *restrict copies, int64_t n_copies, int64_t apart, const double *restrict sizes,
                                double *restrict counts, int64_t n, int64_t width) {
    const int64_t stride = cb_stride(width);
    for (int64_t i = 0; i < n; i++) {
        int64_t sum[CB_FEW - 1] = {0}, rest = (int64_t)(sizes[i] * CB_ONE);
        for (int64_t copy = 0; copy < n_copies; copy++)
            for (int64_t j = 0; j < stride; j++) {
                sum[j] += copies[copy * apart + i * stride + j];
                copies[copy * apart + i * stride + j] = 0;
            }
        for (int64_t j = 1; j < width; j++) counts[i * width + j] = (double)sum[j - 1] * (1 / CB_ONE), rest -= sum[j - 1];
        counts[i * width] = (double)rest * (1 / CB_ONE);
    }
}

/* With few classes: n rows of counts from the threads' narrow copies, which lie so far apart and are cleared. */
CB_CLONED void cb_collect(int64_t *copies, int64_t n_copies, int64_t apart, const double *sizes, double *counts,
                          int64_t n, int64_t width) {
    CB_BY_WIDTH(width, cb_collect_width, copies, n_copies, apart, sizes, counts, n)
}

/* Step 3 with many classes: counts[i] = the sum of the posteriors of the tasks in segment i. */
CB_CLONED void cb_narrow_count(const int64_t *indptr, int64_t n, const int32_t *tasks, const int32_t *q,
                               const int32_t *sure, double *restrict counts, int64_t width) {
    const int64_t stride = cb_stride(width), end = indptr[n];
    for (int64_t i = 0; i < n; i++) {
        double *restrict sum = counts + i * width;
        memset(sum, 0, width * sizeof(double));
        for (int64_t a = indptr[i]; a < indptr[i + 1]; a++) {
            const int32_t coming = tasks[a + CB_FAR < end ? a + CB_FAR : a], known = sure[tasks[a]];
            const int32_t *row = q + tasks[a] * stride, *next = q + (sure[coming] < 0) * coming * stride;
            for (int64_t j = 0; j < stride; j += 16) CB_PREFETCH(next + j);
            if (known >= 0) sum[known] += 1;
            else for (int64_t j = 0; j < width; j++) sum[j] += row[j] * (1 / CB_ONE);
        }
    }
}

#endif
