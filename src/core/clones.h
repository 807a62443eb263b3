/* One source, compiled for several instruction sets and chosen when the module loads. */
#ifndef CB_CLONES_H
#define CB_CLONES_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__) && !CB_CHECKED
#ifdef CB_NO_AVX512 /* for the benchmarks, to measure what most processors get */
#define CB_CLONED static __attribute__((target_clones("avx2", "default")))
#else
#define CB_CLONED static __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
#else
#define CB_CLONED static /* the checked build takes this branch too, so that the tests cover the plain code */
#endif

#if defined(__GNUC__)
#define CB_INLINE static inline __attribute__((always_inline))
#define CB_PREFETCH(address) __builtin_prefetch(address)
#define CB_KEEP_LOOP _Pragma("GCC unroll 1") /* a short loop that is unrolled first is never vectorised */
#else
#define CB_INLINE static inline
#define CB_PREFETCH(address) ((void)0)
#define CB_KEEP_LOOP
#endif

/* Calls f(..., width), with a constant width where it is small, so that a row lives in registers. */
#define CB_BY_WIDTH(width, f, ...)            \
    switch (width) {                          \
    case 2: f(__VA_ARGS__, 2); break;         \
    case 3: f(__VA_ARGS__, 3); break;         \
    case 4: f(__VA_ARGS__, 4); break;         \
    case 5: f(__VA_ARGS__, 5); break;         \
    case 6: f(__VA_ARGS__, 6); break;         \
    case 7: f(__VA_ARGS__, 7); break;         \
    case 8: f(__VA_ARGS__, 8); break;         \
    case 10: f(__VA_ARGS__, 10); break;       \
    default: f(__VA_ARGS__, width);           \
    }

#endif
