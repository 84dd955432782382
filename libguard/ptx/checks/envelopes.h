/*
 * Writes code that computes, before a loop, an "envelope" for a value inside it: a range that holds the value in every
 * iteration of that loop and of the loops within, which together are a "nest". Other terms are in induction.h.
 */
#pragma once

#include "libguard/ptx/checks/induction.h"

/* The value is `low` plus at most `spread`, modulo its register's size. `low` is no term if there is no envelope. */
struct ptx_envelope {
    struct ptx_term low, spread; /* `spread` has 64 bits */
    struct ptx_term grain;       /* 32 bits; what is added to `low` ends in at least as many zero bits as this does */
    uint64_t most;               /* a bound on `spread` */
};

struct ptx_nest {
    struct ptx_checks *checks;
    uint32_t loop;
    struct ptx_term is_unsure; /* true at run time if an envelope may be wrong, as after an overflow */
    struct ptx_nest_memo *values, *blocks, *loops;
};

struct ptx_nest *ptx_new_nest(struct ptx_checks *checks);
/* Turns to another nest. Code must be going to the point before it, with nothing computed there yet. */
void ptx_enter_nest(struct ptx_nest *nest, uint32_t loop);
/* Emits a predicate that is false only if `block` never runs with these guards true; no term if none is known. */
struct ptx_term ptx_may_happen(struct ptx_nest *nest, uint32_t block, const struct ptx_guards *guards);
/* Emits the envelope of the access's base. There is none if it would be likely to reach outside the access's bounds. */
struct ptx_envelope ptx_base_envelope(struct ptx_nest *nest, const struct ptx_access *access, uint32_t block);
