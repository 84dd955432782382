#include "libguard/stack/cfi.h"
#include "libguard/stack/stack.h"
#include "tests/unit/suite.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noinline))

static volatile int unknown_size = 40, repeats = 2;

enum { CAPTURE_LINE = __LINE__ + 4 };

OWN_FRAME static cg_stack_id capture(void)
{
    return cg_stack_capture();
}

/* Compilers add suffixes such as ".isra.0" to the copies that they make of a function. */
static const struct cg_frame *frame_in(cg_stack_id stack, const char *function)
{
    struct cg_frames frames = cg_stack_frames(stack);
    for (size_t i = 0; i < frames.count; i++)
        if (frames.items[i].function && strncmp(frames.items[i].function, function, strlen(function)) == 0)
            return &frames.items[i];
    return NULL;
}

START_TEST(names_the_caller_first)
{
    const struct cg_frame *first = cg_stack_frames(capture()).items;
    ck_assert_str_eq(first->function, "capture");
    ck_assert_str_eq(basename(first->file), "test_stack.c");
    ck_assert_uint_eq(first->line, CAPTURE_LINE);
    ck_assert_str_eq(basename(first->module), "test_stack");
    ck_assert(!first->runtime && !first->python);
    ck_assert(frame_in(capture(), "_start")->runtime);
}

START_TEST(gives_equal_stacks_one_id)
{
    cg_stack_id ids[2] = {0};
    for (int i = 0; i < repeats; i++)
        ids[i] = capture();
    ck_assert_uint_ne(ids[0], 0);
    ck_assert_uint_eq(ids[0], ids[1]);
    ck_assert_uint_ne(ids[0], capture());
}

OWN_FRAME static cg_stack_id capture_below(int bytes)
{
    volatile char *room = alloca(bytes);
    room[0] = 0;
    volatile cg_stack_id id = capture();
    return id;
}

OWN_FRAME static cg_stack_id from_larger_frame(int bytes)
{
    volatile char room[256];
    room[0] = 0;
    volatile cg_stack_id id = capture_below(bytes);
    return id + room[0];
}

/* For one of the sizes both captures start at the same depth, and the first one's return addresses are still there. */
START_TEST(tells_apart_callers_at_one_depth)
{
    for (int bytes = 16; bytes < 1024; bytes += 16) {
        ck_assert_ptr_nonnull(frame_in(from_larger_frame(16), "from_larger_frame"));
        ck_assert_ptr_null(frame_in(capture_below(bytes), "from_larger_frame"));
    }
}

START_TEST(has_no_frames_for_an_unknown_id)
{
    ck_assert_uint_eq(cg_stack_frames(0).count, 0);
    ck_assert_uint_eq(cg_stack_frames(UINT32_MAX).count, 0);
    ck_assert(!cg_stack_calls(0, "*", ""));
}

START_TEST(leaves_errno_alone)
{
    errno = EDOM;
    cg_stack_frames(capture());
    ck_assert_int_eq(errno, EDOM);
}

__attribute__((always_inline)) static inline cg_stack_id inlined(void)
{
    volatile cg_stack_id id = capture();
    return id;
}

START_TEST(shows_inlined_calls)
{
    const struct cg_frame *frame = frame_in(inlined(), "inlined");
    ck_assert_ptr_nonnull(frame);
    ck_assert_uint_eq(frame[1].line, __LINE__ - 2);
    ck_assert_uint_eq(frame[1].offset, frame[0].offset);
}

static cg_stack_id compared;
static void *addresses[32];
static int address_count;

OWN_FRAME static int compare_and_capture(const void *a, const void *b)
{
    compared = cg_stack_capture();
    address_count = backtrace(addresses, CG_COUNT(addresses));
    return *(const int *)a - *(const int *)b;
}

OWN_FRAME static void through_libc(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare_and_capture);
}

OWN_FRAME static void with_frame_pointer(void)
{
    volatile char *bytes = alloca(unknown_size);
    bytes[0] = 0;
    through_libc();
}

static uintptr_t return_from_large_frame;

OWN_FRAME static void with_large_frame(void)
{
    return_from_large_frame = (uintptr_t)__builtin_return_address(0);
    volatile char bytes[100000];
    bytes[unknown_size] = 0;
    with_frame_pointer();
    bytes[0] = bytes[unknown_size];
}

/* gcc describes this frame with DWARF expressions. */
OWN_FRAME static void with_realigned_stack(void)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *bytes = alloca(unknown_size);
    aligned[unknown_size] = 0;
    with_large_frame();
    bytes[0] = aligned[unknown_size];
}

static void (*const shapes[])(void) = {through_libc, with_frame_pointer, with_large_frame, with_realigned_stack};

START_TEST(agrees_with_libgcc)
{
    shapes[_i]();
    struct cg_frames frames = cg_stack_frames(compared);
    size_t at = frames.count;
    /* From the outside in, since a sanitizer adds frames of its own inside backtrace. */
    for (int i = address_count - 1; frames.items[at - 1].offset != frames.items[0].offset; i--) {
        Dl_info place;
        ck_assert(i >= 0 && dladdr(addresses[i], &place));
        uint64_t offset = (uintptr_t)addresses[i] - 1 - (uintptr_t)place.dli_fbase;
        ck_assert_uint_eq(frames.items[at - 1].offset, offset);
        while (frames.items[at - 1].offset == offset)
            at--;
    }
    ck_assert_ptr_nonnull(frame_in(compared, "main"));
}

/* The thread's own stack, then an alternate one. ThreadSanitizer forbids malloc in any handler. */
#ifdef __SANITIZE_THREAD__
enum { SIGNAL_STACKS = 0 };
#else
enum { SIGNAL_STACKS = 2 };
#endif

static volatile cg_stack_id handled;

static void on_signal(int number)
{
    (void)number;
    handled = capture(); // NOLINT(bugprone-signal-handler): raise runs it at a known point
}

START_TEST(passes_a_signal_frame)
{
    static char memory[1 << 17];
    stack_t own = {.ss_sp = memory, .ss_size = sizeof memory}, previous;
    ck_assert_int_eq(sigaltstack(&own, &previous), 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = _i ? SA_ONSTACK : 0}, NULL);
    raise(SIGUSR1);
    sigaltstack(&previous, NULL);
    ck_assert_ptr_nonnull(frame_in(handled, "on_signal"));
    ck_assert_ptr_nonnull(frame_in(handled, "main"));
}

#ifdef __x86_64__
cg_stack_id with_wrong_rule(cg_stack_id (*function)(void));
__asm__(".text\n.type with_wrong_rule, @function\nwith_wrong_rule:\n.cfi_startproc\npush %rbx\n"
        ".cfi_def_cfa_offset 0x70000000\ncall *%rdi\npop %rbx\nret\n.cfi_endproc\n"
        ".size with_wrong_rule, .-with_wrong_rule");

START_TEST(has_a_rule_for_a_realigned_frame)
{
    uintptr_t function;
    with_realigned_stack();
    enum cg_rule_kind kind = cg_rule_for(return_from_large_frame, &function).kind;
    ck_assert(kind == CG_RULE_REALIGNED || kind == CG_RULE_FROM_BP); /* clang needs no expression */
}

START_TEST(stops_at_a_rule_that_leaves_the_stack)
{
    struct cg_frames frames = cg_stack_frames(with_wrong_rule(capture));
    ck_assert_uint_eq(frames.count, 2);
    ck_assert_str_eq(frames.items[1].function, "with_wrong_rule");
}
#endif

static cg_stack_id through_plugin(const char *path, bool show_while_loaded)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ck_assert_ptr_nonnull(plugin);
    cg_stack_id stack = ((cg_stack_id(*)(cg_stack_id(*)(void)))dlsym(plugin, "call_back"))(capture);
    if (show_while_loaded)
        cg_stack_frames(stack);
    dlclose(plugin);
    return stack;
}

START_TEST(finds_lines_in_a_library_loaded_later)
{
    cg_stack_frames(capture());
    ck_assert_str_eq(basename(frame_in(through_plugin(FIRST_PLUGIN, true), "inside_first")->file), "plugin.c");
}

START_TEST(tells_apart_libraries_that_took_turns)
{
    cg_stack_id stacks[2] = {0};
    for (int i = 0; i < repeats; i++)
        stacks[i] = through_plugin(i ? SECOND_PLUGIN : FIRST_PLUGIN, false);
    ck_assert_str_eq(frame_in(stacks[0], "inside_first")->module, FIRST_PLUGIN);
    ck_assert_str_eq(frame_in(stacks[1], "inside_second")->module, SECOND_PLUGIN);
}

START_TEST(finds_symbols_without_debug_information)
{
    cg_stack_id stack = through_plugin(FIRST_PLUGIN, false);
    ck_assert(cg_stack_calls(stack, "*@(first|second).so", "inside_"));
    ck_assert(!cg_stack_calls(stack, "!(*first.so)", "inside_"));
    ck_assert(!cg_stack_calls(stack, "*", "inside_second"));
    ck_assert_str_eq(cg_symbol_at((void *)on_signal), "on_signal");
    ck_assert_ptr_null(cg_symbol_at(&stack));
}

/* Each value of `path` takes a different route through the two calls. */
OWN_FRAME static cg_stack_id branch(unsigned depth, unsigned path) // NOLINT(misc-no-recursion)
{
    if (depth == 0)
        return capture();
    if (path & 1)
        return branch(depth - 1, path >> 1) ^ (cg_stack_id)(repeats - 2);
    return branch(depth - 1, path >> 1) + (cg_stack_id)(unknown_size - 40);
}

enum { PATHS = 256 };

static void *capture_every_path(void *ids)
{
    for (unsigned path = 0; path < PATHS; path++)
        ((cg_stack_id *)ids)[path] = branch(8, path);
    return NULL;
}

START_TEST(agrees_between_threads)
{
    static cg_stack_id ids[4][PATHS];
    pthread_t threads[CG_COUNT(ids)];
    for (size_t i = 0; i < CG_COUNT(ids); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, capture_every_path, ids[i]), 0);
    for (size_t i = 0; i < CG_COUNT(ids); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 1; i < CG_COUNT(ids); i++)
        ck_assert_mem_eq(ids[0], ids[i], sizeof ids[0]);
    ck_assert_uint_ne(ids[0][0], ids[0][1]);
}

START_TEST(keeps_inner_frames_when_stacks_never_repeat)
{
    size_t whole = cg_stack_frames(branch(36, 0)).count;
    cg_stack_id last = 0;
    for (unsigned path = 0; path < 200000; path++)
        last = branch(36, path);
    ck_assert_uint_lt(last, 150000);
    ck_assert_uint_lt(cg_stack_frames(last).count, whole);
    ck_assert_str_eq(cg_stack_frames(last).items[0].function, "capture");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("stack");
    tcase_add_checked_fixture(tests, cg_stack_init, NULL);
    tcase_add_test(tests, names_the_caller_first);
    tcase_add_test(tests, gives_equal_stacks_one_id);
    tcase_add_test(tests, tells_apart_callers_at_one_depth);
    tcase_add_test(tests, has_no_frames_for_an_unknown_id);
    tcase_add_test(tests, leaves_errno_alone);
    tcase_add_test(tests, shows_inlined_calls);
    tcase_add_loop_test(tests, agrees_with_libgcc, 0, CG_COUNT(shapes));
    tcase_add_loop_test(tests, passes_a_signal_frame, 0, SIGNAL_STACKS);
#ifdef __x86_64__
    tcase_add_test(tests, has_a_rule_for_a_realigned_frame);
    tcase_add_test(tests, stops_at_a_rule_that_leaves_the_stack);
#endif
    tcase_add_test(tests, finds_lines_in_a_library_loaded_later);
    tcase_add_test(tests, tells_apart_libraries_that_took_turns);
    tcase_add_test(tests, finds_symbols_without_debug_information);
    tcase_add_test(tests, agrees_between_threads);
    tcase_add_test(tests, keeps_inner_frames_when_stacks_never_repeat);
    Suite *suite = suite_create("stack");
    suite_add_tcase(suite, tests);
    return suite;
}
