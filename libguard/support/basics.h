/* The standard types, attributes and arithmetic that nearly every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CG_CACHE_LINE 64U
#define CG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CG_EXPORT __attribute__((visibility("default")))
/* This model is used because the others may call malloc, or take the loader's lock, on a thread's first access. */
#define CG_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

static inline uint64_t cg_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t cg_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* A cheap hash. Only its high bits depend on all of `value`. */
static inline uint64_t cg_mix(uint64_t value)
{
    return value * 0x9E3779B97F4A7C15U;
}

/* Extends a hash by one more word. */
static inline uint64_t cg_hash_with(uint64_t hash, uint64_t word)
{
    return cg_mix((hash >> 32 | hash << 32) ^ word);
}

/* `unit` is a power of two. */
static inline uint64_t cg_round_down(uint64_t value, uint64_t unit)
{
    return value & ~(unit - 1);
}

static inline uint64_t cg_round_up(uint64_t value, uint64_t unit)
{
    return cg_round_down(value + unit - 1, unit);
}

static inline bool cg_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
