/* With Check. The fixture makes an error fail the test that caused it: here ragged_count, whose result is right. */
#include "iota.h"

#include <cudaguard_check.h>
#include <stdlib.h>

START_TEST(ragged_count)
{
    ck_assert_int_eq(last_of_iota(1000), 999);
}
END_TEST

START_TEST(whole_blocks)
{
    ck_assert_int_eq(last_of_iota(1024), 1023);
}
END_TEST

START_TEST(known_overrun)
{
    ck_assert_int_eq(cudaguard_expect("out-of-bounds"), 0);
    last_of_iota(1000);
    ck_assert_uint_eq(cudaguard_end_expectations(), 0);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("iota");
    tcase_set_timeout(tests, 60); /* each test starts CUDA afresh */
    cudaguard_check_add_fixture(tests);
    tcase_add_test(tests, ragged_count);
    tcase_add_test(tests, whole_blocks);
    tcase_add_test(tests, known_overrun);

    Suite *suite = suite_create("example");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_VERBOSE);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
