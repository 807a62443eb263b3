/* The loops over the nodes of a number's posterior, of which there are at most CB_NODES. */
#ifndef CB_NUMBERS_H
#define CB_NUMBERS_H

#include <math.h>

#include "special.h"

#define CB_NODES 80

CB_INLINE double cb_squared(double error) { /* four such factors cannot overflow */
    return error * error < 1e60 ? error * error : 1e60;
}

/* At each place, the sum over the answers of log(1 + error^2 / tail). */
CB_CLONED void cb_penalties(
    const double *value, const double *sharp, int64_t n, double tail, const double *at, int64_t count, double *out
) {
    double product[CB_NODES], part = 1 / tail;
    for (int64_t q = 0; q < count; q++) out[q] = 0, product[q] = 1;
    for (int64_t i = 0; i < n; i++) {
        const double own = value[i], scale = sharp[i];
        for (int64_t q = 0; q < count; q++) product[q] *= 1 + cb_squared((own - at[q]) * scale) * part;
        if (i % 4 == 3 || i == n - 1)
            for (int64_t q = 0; q < count; q++) out[q] += cb_log(product[q]), product[q] = 1;
    }
}

/* Adds the density of so many nodes that follow Student's t with two degrees of freedom. */
CB_CLONED void cb_add_density(double centre, double width, double n, const double *at, int64_t count, double *density) {
    const double weight = n / width, pull = 1 / width;
    for (int64_t q = 0; q < count; q++) {
        double base = 2 + cb_squared((at[q] - centre) * pull);
        density[q] += weight / (base * sqrt(base));
    }
}

#endif
