/*
 * One run of the rewriter: its input, its memory and its error handling. The job owns all memory, so a pass that meets
 * bad input or runs out of memory just calls ptx_fail(), which jumps straight back to ptx_try() or cg_ptx_rewrite().
 */
#pragma once

#include "libguard/ptx/ir/settings.h"
#include "libguard/support/map.h"
#include "libguard/support/text.h"

#include <setjmp.h>

#define PTX_NONE UINT32_MAX
#define PTX_MAX_BYTES (1U << 30)
#define PTX_MAX_NESTING 256U

/* A range of bytes in the input. */
struct ptx_span {
    uint32_t start, length;
};

struct ptx_arena {
    struct ptx_job *job;
    struct ptx_chunk *chunks;
    char *next;
    size_t left;
};

struct ptx_job {
    const char *text;
    uint32_t length;
    const struct cg_ptx_settings *settings;
    struct cg_ptx_error *error;
    uint32_t error_offset;
    bool is_out_of_memory;
    jmp_buf escape;
    uint64_t steps_left;
    struct ptx_arena module_arena;
    /* The fields below are emptied after each function. */
    struct ptx_arena function_arena;
    struct cg_map numbered_registers, labels, inlined_lines;
    struct cg_text added_code;
};

#define PTX_LIST(type)            \
    struct {                      \
        __typeof__(type) *items;  \
        uint32_t count, capacity; \
    }

typedef PTX_LIST(uint32_t) ptx_indices;

/* Appends an item and gives its index. The list may move. */
#define ptx_push(arena, list, ...)                                                                          \
    (ptx_make_room(arena, (void *)&(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items), \
     (list)->items[(list)->count] = (__VA_ARGS__), (list)->count++)

#define ptx_new(arena, type, count) ((type *)ptx_allocate(arena, (size_t)(count) * sizeof(type)))

/* The memory is zeroed, and lasts as long as its arena. */
void *ptx_allocate(struct ptx_arena *arena, size_t size);
void ptx_make_room(struct ptx_arena *arena, void *items_pointer, uint32_t count, uint32_t *capacity, size_t item_size);

/* `offset` is the place in the input to blame, or PTX_NONE. */
_Noreturn void ptx_fail(struct ptx_job *job, uint32_t offset, const char *format, ...) CG_PRINTF(3);
_Noreturn void ptx_out_of_memory(struct ptx_job *job);
/* Runs `work` on a function of this many bytes, with a budget of its own. False if it fails, unless for lack of memory.
 */
bool ptx_try(struct ptx_job *job, uint32_t bytes, void (*work)(void *context), void *context);
/* Fills in the line and column of the latest failure. That reads the text, so it is done once, at the end. */
void ptx_locate_error(const struct ptx_job *job);
/* Counts steps against a budget that is linear in the input's size, and fails the job when that runs out. */
void ptx_spend(struct ptx_job *job, uint64_t steps);

/* These use a cg_map to map any key but UINT64_MAX to an index. A missing key gives PTX_NONE. */
uint32_t ptx_map_get(const struct cg_map *map, uint64_t key);
void ptx_map_put(struct ptx_job *job, struct cg_map *map, uint64_t key, uint32_t index);

bool ptx_span_is(const struct ptx_job *job, struct ptx_span span, const char *string);
bool ptx_span_starts_with(const struct ptx_job *job, struct ptx_span span, const char *prefix);

/* `length` is at most PTX_MAX_BYTES. */
void ptx_job_start(struct ptx_job *job, const char *text, size_t length, const struct cg_ptx_settings *settings,
                   struct cg_ptx_error *error);
void ptx_job_end_function(struct ptx_job *job);
void ptx_job_free(struct ptx_job *job);
