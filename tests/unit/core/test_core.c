/* The parts of the core that need no driver: its containers, and the byte arithmetic of the kernels. */
#include "kernels/own_kernels.h"
#include "libguard/core/calls/copies.h"
#include "libguard/core/calls/runtime.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/launch_log.h"
#include "libguard/core/state/registry.h"
#include "libguard/support/map.h"
#include "tests/unit/suite.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLACES 500U
#define SPACING 1024U

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

START_TEST(a_map_agrees_with_an_array)
{
    struct cg_map map = {0};
    void *model[PLACES] = {0};
    uint64_t state = 1;
    for (int step = 0; step < 20000; step++) {
        uint32_t key = next_random(&state) % PLACES;
        ck_assert_ptr_eq(cg_map_get(&map, key + 1), model[key]);
        if (model[key])
            ck_assert_ptr_eq(cg_map_remove(&map, key + 1), model[key]);
        else
            ck_assert(cg_map_put(&map, key + 1, &model[key]));
        model[key] = model[key] ? NULL : &model[key];
    }
    cg_map_free(&map);
}
END_TEST

static void toggle(struct cg_block **place, enum cg_block_kind kind, uint64_t start, uint64_t size)
{
    if (*place) {
        cg_registry_remove(*place);
        cg_block_destroy(*place);
        *place = NULL;
    } else {
        *place = cg_block_new(kind, cg_placement_exact(start, size), NULL, 0);
        cg_registry_insert(*place);
    }
}

START_TEST(the_registry_agrees_with_an_array)
{
    struct cg_block *model[PLACES] = {0};
    uint64_t state = 2;
    for (int step = 0; step < 20000; step++) {
        uint32_t place = next_random(&state) % PLACES, next = place;
        uint64_t start = (place + 1ULL) * SPACING;
        toggle(&model[place], CG_BLOCK_DEVICE, start, SPACING / 2);
        while (next < PLACES && !model[next])
            next++;
        ck_assert_ptr_eq(cg_allocation_at(start), model[place]);
        ck_assert_ptr_eq(cg_allocation_from(start), next < PLACES ? model[next] : NULL);
        ck_assert_ptr_eq(cg_allocation_at(start + SPACING / 2 - 1), model[place]);
        ck_assert_ptr_null(cg_allocation_at(start + SPACING / 2));
        ck_assert_ptr_eq(cg_allocation_from(start - 1), next < PLACES ? model[next] : NULL);
    }
}
END_TEST

START_TEST(a_block_that_left_the_registry_is_not_found_by_its_start)
{
    struct cg_block *block = NULL;
    toggle(&block, CG_BLOCK_MAPPING, SPACING, SPACING);
    cg_registry_remove(block);
    ck_assert_ptr_null(cg_allocation_at(SPACING));
    block->low = block->start = SPACING + 1;
    cg_registry_insert(block);
    ck_assert_ptr_null(cg_allocation_at(SPACING));
    ck_assert_ptr_eq(cg_allocation_at(SPACING + 1), block);
}
END_TEST

START_TEST(a_piece_hides_its_part_of_the_pool)
{
    struct cg_block *pool = NULL, *piece = NULL;
    toggle(&pool, CG_BLOCK_DEVICE, 1000, 1000);
    toggle(&piece, CG_BLOCK_PIECE, 1200, 100);
    const struct {
        uint64_t address, end;
        const struct cg_block *owner;
    } spans[] = {
        {0, 1000, NULL}, {1000, 1200, pool}, {1200, 1300, piece}, {1300, 2000, pool}, {2000, UINT64_MAX, NULL}};
    for (size_t index = 0; index < CG_COUNT(spans); index++) {
        uint64_t end;
        ck_assert_ptr_eq(cg_registry_span(spans[index].address, &end), spans[index].owner);
        ck_assert_uint_eq(end, spans[index].end);
    }
}
END_TEST

START_TEST(a_box_spans_from_its_first_byte_to_its_last)
{
    struct cg_box box = {.x = 4, .y = 1, .z = 1, .width = 10, .height = 2, .depth = 3, .pitch = 100, .layer_height = 5};
    struct cg_span span = cg_span_of_box(1000, box, CG_ACCESS_READ, true);
    ck_assert_uint_eq(span.address, 1604);
    ck_assert_uint_eq(span.size, 1110);
    box.pitch = UINT64_MAX / 2;
    ck_assert_uint_eq(cg_span_of_box(1000, box, CG_ACCESS_READ, true).size, UINT64_MAX);
    box.height = 0;
    ck_assert_uint_eq(cg_span_of_box(1000, box, CG_ACCESS_READ, true).size, 0);
}
END_TEST

/* `_i` gives the zone every alignment, and sizes on both sides of a vector's. */
START_TEST(a_zone_is_filled_and_checked_to_the_byte)
{
    _Alignas(16) unsigned char memory[96] = {0};
    uint32_t first = 16 + (uint32_t)_i % 16, size = 1 + (uint32_t)_i / 16;
    struct cg_zone zone = {(uintptr_t)memory + first, size, (uint32_t)_i};
    cg_fill(&(struct cg_op){.type = CG_OP_FILL, .zone = zone});
    for (uint32_t at = 0; at < sizeof memory; at++) {
        bool is_inside = at - first < size;
        ck_assert_int_eq(memory[at] != 0, is_inside);
        memory[at] ^= 0x10U;
        struct cg_damage damage = cg_find_damage(zone);
        ck_assert_uint_eq(damage.first, is_inside ? at - first : UINT32_MAX);
        ck_assert_uint_eq(damage.last, is_inside ? at - first : 0);
        memory[at] ^= 0x10U;
    }
}
END_TEST

START_TEST(a_late_update_loses_to_a_newer_one)
{
    _Alignas(16) struct cg_bounds cell = {0};
    uint32_t version = 0;
    struct cg_op op = {.count = 1, .target = (uintptr_t)&cell, .versions = (uintptr_t)&version, .bounds = {10, 20}};
    cg_set_cells(&op, 5);
    op.bounds.end = 30;
    cg_set_cells(&op, 4);
    ck_assert_uint_eq(cell.end, 20);
    cg_set_cells(&op, 6);
    ck_assert_uint_eq(cell.end, 30);
}
END_TEST

static CUresult run_shares_backwards(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    (void)function, (void)extra;
    const struct cg_large_batch *batch = arguments[0];
    for (uint32_t share = config->gridDimX; share--;)
        cg_run_share(&batch->header, batch->ops, share, 0, 1);
    return CUDA_SUCCESS;
}

static struct cg_block *change_page(struct cg_stream *stream, uint64_t page, struct cg_block *old)
{
    uint64_t start = page * CG_PAGE_SIZE;
    ck_assert(cg_vector_push(&stream->backlog.stale, (struct cg_range){start, start + CG_PAGE_SIZE}));
    if (old) {
        cg_registry_remove(old);
        cg_block_destroy(old);
        return NULL;
    }
    struct cg_block *block = cg_block_new(CG_BLOCK_DEVICE, cg_placement_exact(start, CG_PAGE_SIZE), NULL, 0);
    cg_registry_insert(block);
    return block;
}

START_TEST(a_page_keeps_the_slot_that_another_gives_up_in_the_same_update)
{
    static struct cg_context context;
    static _Alignas(16) struct cg_bounds pages[CG_PAGE_SLOTS];
    static struct cg_page_label labels[CG_PAGE_SLOTS];
    static uint32_t tags[CG_PAGE_SLOTS];
    static const struct cg_driver driver = {.cuLaunchKernelEx = run_shares_backwards};
    static struct cg_stream stream = {.context = &context};
    cg_core.driver = &driver;
    context.own = &stream;
    context.table = (struct cg_table){.pages = (uintptr_t)pages, .labels = (uintptr_t)labels, .tags = tags};
    struct cg_block *old = change_page(&stream, 1, NULL);
    cg_table_update(&stream);
    cg_batch_end(&stream);

    change_page(&stream, 1, old);
    for (uint64_t page = 2; page < 30; page++)
        change_page(&stream, page, NULL);
    const struct cg_block *successor = change_page(&stream, 1 + CG_PAGE_SLOTS, NULL);
    cg_table_update(&stream);
    cg_batch_end(&stream);
    ck_assert_uint_eq(pages[1].start, successor->start);
}
END_TEST

static bool was_dependent;

static CUresult note_dependence(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    (void)function, (void)arguments, (void)extra;
    was_dependent = config->numAttrs && config->attrs[0].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    return CUDA_SUCCESS;
}

START_TEST(only_waiting_kernels_on_our_own_stream_are_dependent_launches)
{
    static struct cg_context context;
    static const struct cg_driver driver = {.cuLaunchKernelEx = note_dependence};
    static struct cg_stream own = {.context = &context}, programs = {.context = &context};
    cg_core.driver = &driver;
    context.own = &own;
    context.updates.kernels_wait = _i & 1;
    cg_own_kernel_launch(CG_SWEEP_KERNEL, 1, NULL, _i & 2 ? &own : &programs);
    ck_assert(was_dependent == (_i == 3));
}
END_TEST

START_TEST(a_launch_keeps_its_place_in_the_log_until_it_returns)
{
    static struct cg_context context;
    struct cg_stream stuck = {.context = &context}, busy = {.context = &context};
    const struct cg_launch *waiting = cg_launch_log_add(&stuck, NULL);
    for (int count = 0; count < 20000; count++)
        cg_launch_log_add(&busy, NULL)->is_open = false;
    ck_assert_ptr_eq(waiting->stream, &stuck);
    stuck.progress.done = waiting->tick;
    ck_assert(cg_launch_may_be_running(waiting));
}
END_TEST

START_TEST(an_overlap_in_the_registry_is_an_internal_error)
{
    char said[256] = "";
    int ends[2];
    struct cg_block *first = NULL, *second = NULL;
    ck_assert_int_eq(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    toggle(&first, CG_BLOCK_DEVICE, 1000, 100);
    toggle(&second, CG_BLOCK_DEVICE, 1099, 100);
    ck_assert_int_eq(write(ends[1], "\n", 1), 1);
    ck_assert_int_gt(read(ends[0], said, sizeof said - 1), 0);
    ck_assert_ptr_nonnull(strstr(said, "cudaguard: internal error in cg_tree_insert"));
}
END_TEST

static void *hold_modules_lock(void *is_held)
{
    cg_modules_lock();
    sem_post(is_held);
    usleep(100000);
    cg_modules_unlock();
    return NULL;
}

START_TEST(a_forked_child_can_take_the_lock_that_another_thread_held)
{
    sem_t is_held;
    pthread_t thread;
    int status = -1;
    cg_runtime_load();
    sem_init(&is_held, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, hold_modules_lock, &is_held), 0);
    sem_wait(&is_held);
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL);
        alarm(10);
        cg_modules_lock();
        _exit(0);
    }
    waitpid(child, &status, 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("core");
    TCase *cases = tcase_create("core");
    tcase_add_checked_fixture(cases, cg_lock, cg_unlock);
    tcase_add_test(cases, a_map_agrees_with_an_array);
    tcase_add_test(cases, the_registry_agrees_with_an_array);
    tcase_add_test(cases, a_block_that_left_the_registry_is_not_found_by_its_start);
    tcase_add_test(cases, a_piece_hides_its_part_of_the_pool);
    tcase_add_test(cases, a_box_spans_from_its_first_byte_to_its_last);
    tcase_add_loop_test(cases, a_zone_is_filled_and_checked_to_the_byte, 0, 16 * 20);
    tcase_add_test(cases, a_late_update_loses_to_a_newer_one);
    tcase_add_test(cases, a_page_keeps_the_slot_that_another_gives_up_in_the_same_update);
    tcase_add_loop_test(cases, only_waiting_kernels_on_our_own_stream_are_dependent_launches, 0, 4);
    tcase_add_test(cases, a_launch_keeps_its_place_in_the_log_until_it_returns);
    tcase_add_test(cases, an_overlap_in_the_registry_is_an_internal_error);
    tcase_add_test(cases, a_forked_child_can_take_the_lock_that_another_thread_held);
    suite_add_tcase(suite, cases);
    return suite;
}
