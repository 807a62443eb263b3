/* Range checks and sorting for integer codes. */
#ifndef CB_SEGMENTS_H
#define CB_SEGMENTS_H

#include "clones.h"

#define CB_SHORT 96 /* up to this length, counting smaller keys beats sorting: it has no branch to mispredict */
#define CB_RANKED 16 /* keys that are ranked side by side */

CB_CLONED int cb_within(const int32_t *codes, int64_t n, int32_t low, int64_t end) {
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (int64_t i = 0; i < n; i++) {
        least = codes[i] < least ? codes[i] : least;
        most = codes[i] > most ? codes[i] : most;
    }
    return n == 0 || (least >= low && most < end);
}

CB_CLONED int cb_ascending(const int64_t *values, int64_t n) {
    int64_t falls = 0;
    for (int64_t i = 1; i < n; i++) falls += values[i] < values[i - 1];
    return falls == 0;
}

static int cb_compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Sorts n distinct keys into out. CB_RANKED further keys must be readable after them. */
CB_CLONED void cb_sort(const int64_t *restrict keys, int64_t *restrict out, int64_t n) {
    if (n > CB_SHORT) {
        memcpy(out, keys, n * sizeof(int64_t));
        if (!cb_ascending(keys, n)) qsort(out, n, sizeof(int64_t), cb_compare);
        return;
    }
    for (int64_t i = 0; i < n; i += CB_RANKED) {
        int64_t rank[CB_RANKED] = {0};
        for (int64_t j = 0; j < n; j++)
            CB_KEEP_LOOP for (int lane = 0; lane < CB_RANKED; lane++) rank[lane] += keys[j] < keys[i + lane];
        for (int64_t lane = 0; lane < CB_RANKED && i + lane < n; lane++) out[rank[lane]] = keys[i + lane];
    }
}

#endif
