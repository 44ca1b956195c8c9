/* Small helpers that every part uses. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Frees a heap pointer when it leaves scope. MOVE hands it to another owner first. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
#define MOVE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) moved_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        moved_;                                                                                    \
    })

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
    return max_u64(low, min_u64(value, high));
}

static inline uint64_t ceil_div(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

/* The largest power of two that is at most `value`; 1 for 0. */
static inline uint64_t floor_pow2(uint64_t value)
{
    return UINT64_C(1) << (63 - __builtin_clzll(value | 1));
}

/* `value` is at least 1. */
static inline uint64_t ceil_pow2(uint64_t value)
{
    return floor_pow2(2 * value - 1);
}

/* The largest power of two that divides `value`, up to `limit`, itself a power of two. */
static inline uint64_t pow2_dividing(uint64_t value, uint64_t limit)
{
    return UINT64_C(1) << __builtin_ctzll(value | limit);
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
