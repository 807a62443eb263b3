/* exp and log without branches or calls, so that loops over them vectorise. */
#ifndef CB_SPECIAL_H
#define CB_SPECIAL_H

#include "clones.h"

#define CB_UNDERFLOW (-700.0)

CB_INLINE uint64_t cb_bits(double x) { uint64_t u; memcpy(&u, &x, 8); return u; }
CB_INLINE double cb_real(uint64_t u) { double x; memcpy(&x, &u, 8); return x; }

/* exp(x) for CB_UNDERFLOW <= x <= 700, and exactly 0 at the lower end. Relative error below 1e-14. */
CB_INLINE double cb_exp(double x) {
    const double magic = 6755399441055744.0; /* 1.5 * 2^52: adding it rounds to an integer in the low bits */
    double shifted = x * 1.4426950408889634 + magic, k = shifted - magic;
    double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10, r2 = r * r, r4 = r2 * r2;
    double a = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    double b = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    double c = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
    double value = (a + r4 * (b + r4 * c)) * cb_real((cb_bits(shifted) + 1023) << 52);
    return x > CB_UNDERFLOW ? value : 0.0;
}

/* log(x) for positive, normal x: x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
CB_INLINE double cb_log(double x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcdULL;
    uint64_t u = cb_bits(x) + (0x3ff0000000000000ULL - root_half);
    double e = cb_real((u >> 52) | 0x4330000000000000ULL) - (4503599627370496.0 + 1023);
    double m = cb_real((u & 0x000fffffffffffffULL) + root_half);
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double a = (1. / 3 + z * (1. / 5)) + z2 * (1. / 7 + z * (1. / 9));
    double b = (1. / 11 + z * (1. / 13)) + z2 * (1. / 15 + z * (1. / 17));
    return e * 0.6931471805599453 + 2 * (s + s * z * (a + z4 * (b + z4 * (1. / 19))));
}

/* In place. The limits keep products of a few of the results within range. */
CB_CLONED void cb_exps(double *x, int64_t n) {
    for (int64_t i = 0; i < n; i++) x[i] = cb_exp(x[i] < -200 ? -200 : x[i] > 200 ? 200 : x[i]);
}

CB_CLONED void cb_logs(double *x, int64_t n) {
    for (int64_t i = 0; i < n; i++) x[i] = cb_log(x[i]);
}

#endif
