/*
 * Declares the functions of NVIDIA's libraries that we stand in for. Each has a row, which says what it touches, and
 * one entry point for each route by which a call can arrive. All of those jump to cg_library_entry.
 *
 * We export a function only under the library's own symbol versions, and never as the default one. So it is found by
 * programs that were linked with that library, and by no weak reference or dlsym in any other.
 */
#pragma once

#include "libguard/support/basics.h"

#define CG_MAX_ARGUMENTS 32U

/* A program has a pointer to the first entry point, or is linked to the others by one of the library's versions. */
enum cg_route { CG_BY_POINTER, CG_BY_FIRST_VERSION, CG_BY_SECOND_VERSION, CG_ROUTE_COUNT };

struct cg_getter;

struct cg_library {
    const char *versions[CG_ROUTE_COUNT]; /* by route; none if its symbols have no versions */
    const char *stream_getter;            /* gives the stream of the handle that is a call's first argument */
    struct cg_getter *_Atomic stream_getters;
};

enum cg_row_kind {
    CG_CHECKS,       /* before the call, unless another of NVIDIA's libraries makes it */
    CG_NOTES_BEFORE, /* these two keep track of plans and descriptors */
    CG_NOTES_AFTER,  /* if the call succeeds */
};

struct cg_row {
    const char *parameters; /* as they are written in the table */
    void *body;             /* takes a struct cg_call, and then those */
    enum cg_row_kind kind;
};

/* What a call needs of a row's parameters. The masks have a bit for each. */
struct cg_shape {
    uint32_t count, narrow, positive;
};

struct cg_call_site;

struct cg_library_function {
    const char *symbol;
    struct cg_library *library;
    const struct cg_row *row;
    void (*entry)(void);    /* for CG_BY_POINTER */
    uint8_t element, other; /* the bytes in an element, and in its real part or whatever else the row says */
    bool is_wide;           /* its dimensions have 64 bits */
    void *_Atomic pointed;  /* the function that CG_BY_POINTER leads to */
    struct cg_call_site *_Atomic sites;
    struct {
        _Atomic uint32_t count, narrow, positive;
    } shape;
    _Atomic bool has_shape;
};

/* An entry point passes its function and route in the third floating-point register, which no call of these libraries
 * uses. So the program's arguments and return address stay where they are. */
#ifdef __aarch64__
#define CG_JUMP(which) "hint #34\n adrp x16, " which "\n add x16, x16, :lo12:" which "\n fmov d2, x16\n b "
#else
#define CG_JUMP(which) "endbr64\n lea " which "(%rip), %r11\n movq %r11, %xmm2\n jmp "
#endif

#define CG_ENTRY_POINT(symbol, route)                                                                                \
    __asm__(".pushsection .text\n .balign 4\n .globl cg_to_" #symbol "_" #route "\n .type cg_to_" #symbol "_" #route \
            ", %function\n cg_to_" #symbol "_" #route                                                                \
            ":\n" CG_JUMP("cg_function_" #symbol "+" #route) "cg_library_entry\n .popsection");

#define CG_VERSIONED_ENTRY_POINT(symbol, route, version) \
    CG_ENTRY_POINT(symbol, route) __asm__(".symver cg_to_" #symbol "_" #route ", " #symbol "@" version);

/* The table's file defines `library`, and EXPORTS(symbol) as a CG_VERSIONED_ENTRY_POINT for each of its versions. */
#define CG_FUNCTION(row, symbol, element, other, is_wide)                                                             \
    CG_ENTRY_POINT(symbol, 0)                                                                                         \
    EXPORTS(symbol)                                                                                                   \
    __attribute__((visibility("hidden"))) void cg_to_##symbol##_0(void);                                              \
    struct cg_library_function cg_function_##symbol = {                                                               \
        #symbol, &library, &row_##row, cg_to_##symbol##_0, element, other, is_wide, NULL, NULL, {0}, false};          \
    static struct cg_library_function *const listed_##symbol __attribute__((used, section("cg_library_functions"))) = \
        &cg_function_##symbol
