/* Tests the rewriter as its callers see it, through cg_ptx_rewrite(). */
#include "libguard/instrument/registers.h"
#include "libguard/ptx/checks/root_arguments.h"
#include "tests/unit/ptx/fixture.h"

#include <string.h>

#define DEPENDENT_LOAD "ld.u64 %d0, [%a]; ld.f32 %f3, [%d0];"
#define CALLEE(linkage) \
    HEADER linkage " .func f(.param .b64 p) { .reg .b64 %d; ld.param.b64 %d, [p]; st.u8 [%d], 0; }\n"

static long allocations_left = -1;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_left-- == 0 ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return allocations_left-- == 0 ? NULL : __real_realloc(memory, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static unsigned count_in_output(const char *text, const struct cg_ptx_settings *settings, const char *wanted)
{
    struct cg_unit unit = rewritten(text, settings);
    unsigned count = occurrences(unit.text.data, wanted);
    cg_unit_free(&unit);
    return count;
}

START_TEST(a_unit_with_no_accesses_is_left_as_it_is)
{
    struct cg_unit unit = rewritten(kernel_with(""), &usual_settings);
    ck_assert_str_eq(unit.text.data, kernel_with(""));
    ck_assert_str_eq(unit.state_name, "");
    cg_unit_free(&unit);
}
END_TEST

static bool want_none(void *user, const char *name)
{
    (void)user, (void)name;
    return false;
}

START_TEST(an_excluded_kernel_has_no_sites)
{
    struct cg_unit unit = rewritten(kernel_with(DEPENDENT_LOAD), &(struct cg_ptx_settings){.wants_kernel = want_none});
    ck_assert(unit.functions[0].excluded);
    ck_assert_uint_eq(unit.site_count, 0);
    cg_unit_free(&unit);
}
END_TEST

START_TEST(checks_are_not_added_twice)
{
    struct cg_unit once = rewritten(kernel_with(DEPENDENT_LOAD), &usual_settings), twice;
    struct cg_ptx_error error;
    ck_assert(!cg_ptx_rewrite(once.text.data, once.text.length, &usual_settings, &twice, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "already"));
    cg_unit_free(&once);
}
END_TEST

static const struct {
    const char *body;
    unsigned products;
} fusions[] = {
    {"mul.f32 %f2, %f0, %f1;" DEPENDENT_LOAD "sub.f32 %f4, %f3, %f2;", 2},
    {"mul.f32 %f2, %f0, %f1; neg.f32 %f2, %f2;" DEPENDENT_LOAD "add.f32 %f4, %f3, %f2; add.f32 %f5, %f2, %f4;", 3},
    {DEPENDENT_LOAD "mul.f32 %f2, %f0, %f1; sub.f32 %f4, %f3, %f2;", 1},
    {"mul.f32 %f2, %f0, %f1;" DEPENDENT_LOAD "sub.rn.f32 %f4, %f3, %f2;", 1},
    {"mul.f32 %f2, %f0, %f1;" DEPENDENT_LOAD "sub.f32 %f4, %f3, %f2; st.f32 [%a], %f2;", 1},
    {"mul.f32 %f2, %f0, %f1; div.s32 %r0, %n, %t;" DEPENDENT_LOAD "sub.f32 %f4, %f3, %f2;", 1},
};

START_TEST(a_product_is_repeated_only_where_a_check_would_stop_its_fusion)
{
    ck_assert_uint_eq(count_in_output(kernel_with(fusions[_i].body), &usual_settings, "mul.f32"), fusions[_i].products);
}
END_TEST

START_TEST(only_a_function_whose_callers_are_all_here_takes_roots)
{
    struct cg_ptx_settings linked = {.relocatable = true};
    ck_assert_uint_gt(count_in_output(CALLEE(""), &linked, "__cudaguard_root_0"), 0);
    ck_assert_uint_gt(count_in_output(CALLEE(".visible"), &usual_settings, "__cudaguard_root_0"), 0);
    ck_assert_uint_eq(count_in_output(CALLEE(".visible"), &linked, "__cudaguard_root_0"), 0);
    ck_assert_uint_eq(count_in_output(CALLEE("") ".global .u64 pointer = f;", &usual_settings, "__cudaguard_root_0"),
                      0);
}
END_TEST

START_TEST(an_exported_function_gets_a_clone_for_the_calls_that_are_here)
{
    const char *text = CALLEE(".visible") ".entry k() { call f, (0); }";
    ck_assert_uint_eq(count_in_output(text, &(struct cg_ptx_settings){.relocatable = true}, "f" PTX_CLONE_SUFFIX), 2);
    ck_assert_uint_eq(count_in_output(text, &usual_settings, PTX_CLONE_SUFFIX), 0);
}
END_TEST

START_TEST(the_version_is_raised_only_for_an_assembler_that_takes_it)
{
    const char *text = kernel_with(DEPENDENT_LOAD);
    ck_assert_uint_eq(count_in_output(text, &(struct cg_ptx_settings){.newest_isa = 90}, ".version 9.0"), 1);
    ck_assert_uint_eq(count_in_output(text, &(struct cg_ptx_settings){.newest_isa = 88}, "frequency"), 0);
}
END_TEST

/* Each load's address comes from the one before it, so each has a checkpoint. */
static unsigned frequencies_in_chain(unsigned loads, const char *before, const char *after)
{
    struct cg_text body = {0};
    cg_text_add(&body, before);
    for (unsigned i = 0; i < loads; i++)
        cg_text_add(&body, "ld.global.u64 %a, [%a]; st.global.u32 [%a], 0;");
    cg_text_add(&body, after);
    unsigned count = count_in_output(kernel_with(body.data), &(struct cg_ptx_settings){.newest_isa = 90}, "frequency");
    cg_text_free(&body);
    return count;
}

START_TEST(only_a_long_straight_function_goes_without_frequencies)
{
    ck_assert_uint_eq(frequencies_in_chain(100, "", ""), 0);
    ck_assert_uint_eq(frequencies_in_chain(100, "L: @%q bra L;", ""), 0);
    ck_assert_uint_gt(frequencies_in_chain(100, "L:", "@%q bra L;"), 0);
    ck_assert_uint_gt(frequencies_in_chain(10, "", ""), 0);
}
END_TEST

#define LOOP "L: add.s32 %t, %t, 1; @%q bra L; OUT:"
#define TEST_OF(value) "mov.b64 {%r0, %r1}, " value "; setp.eq.s32 %p0, %r1, 0; @%p0 bra OUT;"

static const struct {
    const char *body;
    bool has_frequencies;
} hints[] = {
    {TEST_OF("%b") LOOP DEPENDENT_LOAD, true},
    {"mov.b64 %d1, 2;" TEST_OF("%d1") LOOP DEPENDENT_LOAD, false},
    {"mov.b64 %d1, 2;" TEST_OF("%d1") "neg.s32 %t, %t; OUT: L: @%q bra L;" DEPENDENT_LOAD, true},
    {"bra OUT;" LOOP DEPENDENT_LOAD, false},
    {DEPENDENT_LOAD "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1}, %a, %b, 1, 1, 1, 0, 0;", false},
    {DEPENDENT_LOAD "setmaxnreg.dec.sync.aligned.u32 24;", false},
};

START_TEST(frequencies_are_left_out_where_ptxas_mishandles_them)
{
    struct cg_ptx_settings settings = {.newest_isa = 90};
    ck_assert_int_eq(count_in_output(kernel_with(hints[_i].body), &settings, "frequency") > 0,
                     hints[_i].has_frequencies);
}
END_TEST

START_TEST(a_device_function_has_no_frequencies)
{
    struct cg_ptx_settings settings = {.newest_isa = 90};
    ck_assert_uint_gt(count_in_output(CALLEE(""), &settings, "call ("), 0);
    ck_assert_uint_eq(count_in_output(CALLEE(""), &settings, "frequency"), 0);
}
END_TEST

#define KERNEL(name, body) \
    ".entry " name "(.param .u64 a) { .reg .b64 %a; ld.param.u64 %a, [a]; st.u8 [%a], 0; " body " }\n"

START_TEST(nothing_that_runs_with_few_registers_calls_the_exact_check)
{
    const char *text = CALLEE("") KERNEL("k", "setmaxnreg.dec.sync.aligned.u32 24; call f, (%a);");
    ck_assert_uint_eq(count_in_output(text, &usual_settings, "__cudaguard_check"), 0);
    ck_assert_uint_eq(count_in_output(text, &usual_settings, "$member:"), 2);
}
END_TEST

static const struct {
    const char *body;
    unsigned calls;
} register_changes[] = {
    {"setmaxnreg.inc.sync.aligned.u32 232; bra L; L: st.u8 [%a], 0;", 1},
    {"setmaxnreg.inc.sync.aligned.u32 40; bra L; L: st.u8 [%a], 0;", 0},
    {"@%q bra L; setmaxnreg.inc.sync.aligned.u32 232; L: st.u8 [%a], 0;", 0},
    {"setmaxnreg.inc.sync.aligned.u32 232; L: ld.u64 %a, [%a]; bra M; M: setmaxnreg.dec.sync.aligned.u32 24; @%q bra "
     "L;",
     0},
};

START_TEST(only_warps_that_are_sure_to_have_many_registers_call_the_exact_check)
{
    struct cg_ptx_settings settings = {.plain = true};
    ck_assert_uint_eq(count_in_output(kernel_with(register_changes[_i].body), &settings, "call ("),
                      register_changes[_i].calls);
}
END_TEST

/* Rewrites a text in which one function fails, and checks that the failure is told. */
static struct cg_unit partly_rewritten(const char *text, const char *message)
{
    struct cg_unit unit;
    struct cg_ptx_error error;
    ck_assert_msg(cg_ptx_rewrite(text, strlen(text), &usual_settings, &unit, &error), "%s", error.message);
    ck_assert_msg(strstr(error.message, message), "%s", error.message);
    return unit;
}

#define BAD_KERNEL KERNEL("bad", "call f, (%a); .novel 3;")

START_TEST(a_kernel_that_fails_is_copied_and_the_others_are_checked)
{
    struct cg_unit unit = partly_rewritten(CALLEE("") BAD_KERNEL KERNEL("good", "call f, (%a);"), "not known");
    const struct cg_function *bad = &unit.functions[1], *good = &unit.functions[2];
    ck_assert(bad->excluded && bad->skip_reason == CG_SKIP_NOT_UNDERSTOOD && bad->checked_accesses == 0);
    ck_assert(!good->excluded && good->checked_accesses == 1);
    ck_assert_ptr_nonnull(strstr(unit.text.data, strchr(BAD_KERNEL, '{')));
    /* The copied kernel needs `f` with its own parameters, while the other one passes a root to a clone. */
    ck_assert_ptr_nonnull(strstr(unit.text.data, " f(.param .b64 p)"));
    ck_assert_ptr_nonnull(strstr(unit.text.data, "call f" PTX_CLONE_SUFFIX ", (%a, "));
    cg_unit_free(&unit);
}
END_TEST

START_TEST(a_function_that_only_unchecked_kernels_call_has_no_checks)
{
    struct cg_unit unit = partly_rewritten(CALLEE("") BAD_KERNEL KERNEL("good", ""), "not known");
    ck_assert_uint_eq(unit.site_count, 1);
    ck_assert_uint_eq(unit.sites[0].function, 2);
    cg_unit_free(&unit);
}
END_TEST

START_TEST(the_accesses_of_a_function_that_fails_are_counted_as_unchecked)
{
    struct cg_unit unit = partly_rewritten(
        HEADER
        ".func (.param .b64 r) f(.param .b64 p) { .reg .b64 %d; ld.param.b64 %d, [p]; st.u8 [%d], 0; bra X; }" KERNEL(
            "k", "call (%a), f, (%a);"),
        "no known target");
    ck_assert_uint_eq(unit.functions[0].unchecked_accesses, 1);
    ck_assert_uint_eq(unit.functions[1].checked_accesses, 1);
    ck_assert_ptr_nonnull(strstr(unit.text.data, "call (%a), f, (%a);"));
    cg_unit_free(&unit);
}
END_TEST

START_TEST(a_kernel_with_setmaxnreg_and_too_many_checks_goes_without)
{
    struct cg_text body = {0}, text = {0};
    for (int i = 0; i < 300; i++)
        cg_text_add(&body, "ld.global.u64 %a, [%a]; st.global.u32 [%a], 0;");
    cg_text_add(&body, "setmaxnreg.dec.sync.aligned.u32 24;");
    cg_text_printf(&text, "%s%s", kernel_with(body.data), KERNEL("good", ""));
    struct cg_unit unit = partly_rewritten(text.data, "setmaxnreg");
    ck_assert(unit.functions[0].excluded && !unit.functions[1].excluded);
    ck_assert_uint_eq(unit.site_count, 1);
    cg_unit_free(&unit);
    cg_text_free(&body);
    cg_text_free(&text);
}
END_TEST

static unsigned registers_by_name(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "large") == 0 ? 128 : 16;
}

static bool wants_shared_functions(int small_kernels, const char *rest)
{
    struct cg_text text = {0};
    cg_text_add(&text, HEADER);
    for (int i = 0; i < small_kernels; i++)
        cg_text_printf(&text, ".entry k%d() { st.u8 [8], 0; }", i);
    cg_text_add(&text, rest);
    struct cg_unit unit =
        rewritten(text.data, &(struct cg_ptx_settings){.newest_isa = 90, .original_registers = registers_by_name});
    bool wants = unit.wants_shared_functions;
    cg_unit_free(&unit);
    cg_text_free(&text);
    return wants;
}

START_TEST(only_many_small_kernels_ask_to_share_the_exact_check)
{
    ck_assert(wants_shared_functions(100, ""));
    ck_assert(!wants_shared_functions(2, ""));
    ck_assert(!wants_shared_functions(100, KERNEL("large", "")));
    ck_assert(!wants_shared_functions(100, ".func f() { ret; }"));
}
END_TEST

START_TEST(conditional_blocks_in_a_row_share_a_lookup)
{
#define ARM(k) \
    "@%q bra A" #k "; ld.shared.u32 %r1, [tile]; mad.wide.s32 %d1, %r1, 4, %b; st.global.u32 [%d1], 0; A" #k ":"
    const char *lookup = "ld.global.nc.v2.u64";
    unsigned loads_of_one = count_in_output(kernel_with(ARM(1)), &usual_settings, lookup);
    ck_assert_uint_gt(loads_of_one, 0);
    ck_assert_uint_eq(count_in_output(kernel_with(ARM(1) ARM(2) ARM(3)), &usual_settings, lookup), loads_of_one);
#undef ARM
}
END_TEST

START_TEST(the_register_limit_keeps_occupancy)
{
    static const unsigned limits[][3] = {{8, 90, 32},    {33, 90, 40},   {64, 90, 64}, {81, 90, 96}, {97, 90, 128},
                                         {129, 90, 168}, {169, 90, 255}, {8, 86, 40},  {8, 75, 64}};
    for (size_t i = 0; i < CG_COUNT(limits); i++)
        ck_assert_uint_eq(cg_register_limit(limits[i][0], limits[i][1]), limits[i][2]);
    ck_assert_uint_eq(count_in_output(kernel_with(DEPENDENT_LOAD), &usual_settings, ".maxnreg 64"), 1);
}
END_TEST

START_TEST(every_failed_allocation_is_reported)
{
    const char *text = kernel_with(".loc 1 1 1\nL:" DEPENDENT_LOAD "@%q bra L;");
    struct cg_unit unit, whole = rewritten(text, &usual_settings);
    struct cg_ptx_error error;
    long failures = 0;
    for (bool done = false; !done; failures += !done) {
        allocations_left = failures;
        done = cg_ptx_rewrite(text, strlen(text), &usual_settings, &unit, &error);
        allocations_left = -1;
        ck_assert(done || strcmp(error.message, "out of memory") == 0);
    }
    ck_assert_int_gt(failures, 5);
    ck_assert(strcmp(unit.text.data, whole.text.data) == 0);
    cg_unit_free(&unit);
    cg_unit_free(&whole);
}
END_TEST

/* Work is counted against a linear budget, so being accepted shows that these take linear time. */
static const char *const repeated_pieces[] = {
    "@%q bra END; st.u8 [%a], 0;",
    "add.s64 %a, %a, %b; st.u8 [%a], 0;",
    "{ L: ld.u64 %a, [%a]; @%q bra L; }",
    "{ mov.u64 %d0, %a; L: st.u8 [%d0], 0; @%q bra END; add.s64 %d0, %d0, 1; setp.ne.s64 %p0, %d0, %b; @%p0 bra L; }",
    "{ @%q bra L; mov.u64 %a, %b; L: ld.u64 %b, [%a]; }",
};

START_TEST(a_long_function_stays_within_the_budget)
{
    enum { REPEATS = 10000 };
    struct cg_text body = {0};
    for (int i = 0; i < REPEATS; i++)
        cg_text_add(&body, repeated_pieces[_i]);
    cg_text_add(&body, "END:");
    struct cg_unit unit = rewritten(kernel_with(body.data), &usual_settings);
    ck_assert_uint_eq(unit.functions[0].checked_accesses, REPEATS);
    cg_unit_free(&unit);
    cg_text_free(&body);
}
END_TEST

START_TEST(nesting_has_a_limit)
{
    char braces[PTX_MAX_NESTING + 1] = {0};
    const char *text = kernel_with(memset(braces, '{', PTX_MAX_NESTING));
    struct cg_unit unit;
    struct cg_ptx_error error;
    ck_assert(!cg_ptx_rewrite(text, strlen(text), &usual_settings, &unit, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "nested"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx rewriting");
    TCase *tests = add_case(suite);
    tcase_add_test(tests, a_unit_with_no_accesses_is_left_as_it_is);
    tcase_add_test(tests, an_excluded_kernel_has_no_sites);
    tcase_add_test(tests, checks_are_not_added_twice);
    tcase_add_loop_test(tests, a_product_is_repeated_only_where_a_check_would_stop_its_fusion, 0, CG_COUNT(fusions));
    tcase_add_test(tests, only_a_function_whose_callers_are_all_here_takes_roots);
    tcase_add_test(tests, an_exported_function_gets_a_clone_for_the_calls_that_are_here);
    tcase_add_test(tests, the_version_is_raised_only_for_an_assembler_that_takes_it);
    tcase_add_test(tests, only_a_long_straight_function_goes_without_frequencies);
    tcase_add_loop_test(tests, frequencies_are_left_out_where_ptxas_mishandles_them, 0, CG_COUNT(hints));
    tcase_add_test(tests, a_device_function_has_no_frequencies);
    tcase_add_test(tests, nothing_that_runs_with_few_registers_calls_the_exact_check);
    tcase_add_loop_test(tests, only_warps_that_are_sure_to_have_many_registers_call_the_exact_check, 0,
                        CG_COUNT(register_changes));
    tcase_add_test(tests, a_kernel_that_fails_is_copied_and_the_others_are_checked);
    tcase_add_test(tests, a_function_that_only_unchecked_kernels_call_has_no_checks);
    tcase_add_test(tests, the_accesses_of_a_function_that_fails_are_counted_as_unchecked);
    tcase_add_test(tests, a_kernel_with_setmaxnreg_and_too_many_checks_goes_without);
    tcase_add_test(tests, only_many_small_kernels_ask_to_share_the_exact_check);
    tcase_add_test(tests, conditional_blocks_in_a_row_share_a_lookup);
    tcase_add_test(tests, the_register_limit_keeps_occupancy);
    tcase_add_test(tests, every_failed_allocation_is_reported);
    tcase_add_loop_test(tests, a_long_function_stays_within_the_budget, 0, CG_COUNT(repeated_pieces));
    tcase_add_test(tests, nesting_has_a_limit);
    return suite;
}
