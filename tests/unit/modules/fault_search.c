/* The search for the kernels that the assembler fails on: what it finds, and what it may cost. */
#include "libguard/modules/fault_search.h"

#include "tests/unit/suite.h"

#define KERNELS 3000

/* A kernel's name is the address of its entry in `faults`. */
static char faults[KERNELS];
static const char *names[KERNELS];
static enum cg_skip_reason left_out[KERNELS];
static size_t largest_group = KERNELS, left_out_count, kernels_assembled;

static enum cg_skip_reason try_kernels(void *user, const char *const *group, size_t count)
{
    (void)user;
    kernels_assembled += count;
    for (size_t i = 0; i < count; i++)
        if (*group[i])
            return (enum cg_skip_reason)(*group[i]);
    return count > largest_group ? CG_SKIP_ASSEMBLER_LIMIT : CG_SKIP_NONE;
}

static void leave_out(void *user, const char *name, enum cg_skip_reason reason)
{
    (void)user;
    left_out[name - faults] = reason;
    left_out_count++;
}

static struct cg_fault_search search = {.try_kernels = try_kernels, .leave_out = leave_out};

static enum cg_skip_reason run(size_t count)
{
    for (size_t i = 0; i < count; i++)
        names[i] = &faults[i];
    return cg_fault_search_run(&search, names, count, CG_SKIP_ASSEMBLER_LIMIT);
}

START_TEST(a_lone_kernel_needs_no_trial)
{
    ck_assert_int_eq(run(1), CG_SKIP_NONE);
    ck_assert(left_out[0] == CG_SKIP_ASSEMBLER_LIMIT && search.trials == 0);
}
END_TEST

START_TEST(one_kernel_is_found_at_any_place)
{
    size_t count = 2 + (size_t)_i;
    for (size_t at = 0; at < count; at++) {
        faults[at] = CG_SKIP_NOT_ASSEMBLED;
        search.trials = 0;
        left_out_count = 0;
        ck_assert_int_eq(run(count), CG_SKIP_NONE);
        ck_assert(left_out_count == 1 && left_out[at] == CG_SKIP_NOT_ASSEMBLED);
        faults[at] = 0;
    }
}
END_TEST

START_TEST(each_of_a_few_among_thousands_has_its_own_reason)
{
    faults[7] = faults[1500] = CG_SKIP_NOT_ASSEMBLED;
    faults[KERNELS - 1] = CG_SKIP_ASSEMBLER_LIMIT;
    ck_assert_int_eq(run(KERNELS), CG_SKIP_NONE);
    for (size_t i = 0; i < KERNELS; i++)
        ck_assert_int_eq(left_out[i], faults[i]);
    ck_assert_uint_le(search.slow_trials, 3);
    ck_assert_uint_lt(kernels_assembled, 2 * KERNELS);
}
END_TEST

START_TEST(many_faults_cost_no_more_than_the_bounds)
{
    for (size_t i = 0; i < KERNELS; i += 10)
        faults[i] = _i ? CG_SKIP_ASSEMBLER_LIMIT : CG_SKIP_NOT_ASSEMBLED;
    ck_assert_int_eq(run(KERNELS), CG_SKIP_NONE);
    ck_assert(search.trials <= 160 && search.slow_trials <= 6);
    for (size_t i = 0; i < KERNELS; i += 10)
        ck_assert_int_ne(left_out[i], CG_SKIP_NONE);
}
END_TEST

START_TEST(kernels_that_fail_only_together_are_all_left_out)
{
    largest_group = 31;
    ck_assert_int_eq(run(32), CG_SKIP_NONE);
    ck_assert_uint_eq(left_out_count, 32);
}
END_TEST

START_TEST(no_kernel_is_blamed_for_a_failure_of_the_machine)
{
    faults[5] = CG_SKIP_NO_MEMORY;
    ck_assert_int_eq(run(KERNELS), CG_SKIP_NO_MEMORY);
    ck_assert_uint_eq(left_out_count, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("fault_search");
    tcase_add_test(tests, a_lone_kernel_needs_no_trial);
    tcase_add_loop_test(tests, one_kernel_is_found_at_any_place, 0, 35);
    tcase_add_test(tests, each_of_a_few_among_thousands_has_its_own_reason);
    tcase_add_loop_test(tests, many_faults_cost_no_more_than_the_bounds, 0, 2);
    tcase_add_test(tests, kernels_that_fail_only_together_are_all_left_out);
    tcase_add_test(tests, no_kernel_is_blamed_for_a_failure_of_the_machine);
    Suite *suite = suite_create("modules");
    suite_add_tcase(suite, tests);
    return suite;
}
