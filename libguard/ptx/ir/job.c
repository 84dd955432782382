/* Arena allocation, failure and the step budget for one run of the rewriter. */
#include "libguard/ptx/ir/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (32U << 10)
#define STEPS_PER_BYTE 8U
#define FREE_STEPS (1U << 20)

struct ptx_chunk {
    struct ptx_chunk *previous;
    max_align_t bytes[];
};

static void *add_chunk(struct ptx_arena *arena, size_t size)
{
    struct ptx_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        ptx_out_of_memory(arena->job);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *ptx_allocate(struct ptx_arena *arena, size_t size)
{
    size = cg_round_up(cg_max(size, 1), sizeof(uint64_t));
    if (size > CHUNK_BYTES / 4)
        return add_chunk(arena, size);
    if (size > arena->left) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->left = CHUNK_BYTES;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void ptx_make_room(struct ptx_arena *arena, void *items_pointer, uint32_t count, uint32_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return;
    *capacity = count ? 2 * count : 2;
    void *old, *grown = ptx_allocate(arena, *capacity * item_size);
    memcpy((void *)&old, items_pointer, sizeof old);
    if (count)
        memcpy(grown, old, count * item_size);
    memcpy(items_pointer, (void *)&grown, sizeof grown);
}

static void empty_arena(struct ptx_arena *arena)
{
    while (arena->chunks) {
        struct ptx_chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        free(chunk);
    }
    arena->left = 0;
}

void ptx_fail(struct ptx_job *job, uint32_t offset, const char *format, ...)
{
    job->error_offset = offset;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(job->error->message, sizeof job->error->message, format, arguments);
    va_end(arguments);
    longjmp(job->escape, 1);
}

void ptx_out_of_memory(struct ptx_job *job)
{
    job->is_out_of_memory = true;
    ptx_fail(job, PTX_NONE, "out of memory");
}

static bool succeeds(struct ptx_job *job, void (*work)(void *context), void *context)
{
    if (setjmp(job->escape))
        return false;
    work(context);
    return true;
}

bool ptx_try(struct ptx_job *job, uint32_t bytes, void (*work)(void *context), void *context)
{
    jmp_buf outer;
    uint64_t outer_steps = job->steps_left;
    memcpy(outer, job->escape, sizeof outer);
    job->steps_left = FREE_STEPS + (uint64_t)bytes * STEPS_PER_BYTE;
    bool done = succeeds(job, work, context);
    memcpy(job->escape, outer, sizeof outer);
    job->steps_left = outer_steps;
    if (job->is_out_of_memory)
        longjmp(job->escape, 1);
    return done;
}

void ptx_locate_error(const struct ptx_job *job)
{
    struct cg_ptx_error *error = job->error;
    error->line = error->column = job->error_offset != PTX_NONE;
    for (uint32_t i = 0; job->error_offset != PTX_NONE && i < job->error_offset && i < job->length; i++) {
        error->line += job->text[i] == '\n';
        error->column = job->text[i] == '\n' ? 1 : error->column + 1;
    }
}

void ptx_spend(struct ptx_job *job, uint64_t steps)
{
    if (steps > job->steps_left)
        ptx_fail(job, PTX_NONE, "the control flow is too tangled to analyse in linear time");
    job->steps_left -= steps;
}

uint32_t ptx_map_get(const struct cg_map *map, uint64_t key)
{
    return (uint32_t)(uintptr_t)cg_map_get(map, key + 1) - 1;
}

void ptx_map_put(struct ptx_job *job, struct cg_map *map, uint64_t key, uint32_t index)
{
    if (!cg_map_put(map, key + 1, (void *)((uintptr_t)index + 1))) // NOLINT(performance-no-int-to-ptr): never followed
        ptx_out_of_memory(job);
}

bool ptx_span_starts_with(const struct ptx_job *job, struct ptx_span span, const char *prefix)
{
    return strlen(prefix) <= span.length && memcmp(job->text + span.start, prefix, strlen(prefix)) == 0;
}

bool ptx_span_is(const struct ptx_job *job, struct ptx_span span, const char *string)
{
    return strlen(string) == span.length && ptx_span_starts_with(job, span, string);
}

void ptx_job_start(struct ptx_job *job, const char *text, size_t length, const struct cg_ptx_settings *settings,
                   struct cg_ptx_error *error)
{
    *job = (struct ptx_job){.text = text, .length = (uint32_t)length, .settings = settings, .error = error};
    error->message[0] = '\0';
    job->error_offset = PTX_NONE;
    job->steps_left = FREE_STEPS + (uint64_t)length * STEPS_PER_BYTE;
    job->module_arena.job = job->function_arena.job = job;
}

void ptx_job_end_function(struct ptx_job *job)
{
    empty_arena(&job->function_arena);
    cg_map_free(&job->numbered_registers);
    cg_map_free(&job->labels);
    cg_map_free(&job->inlined_lines);
    cg_text_free(&job->added_code);
}

void ptx_job_free(struct ptx_job *job)
{
    ptx_job_end_function(job);
    empty_arena(&job->module_arena);
}
