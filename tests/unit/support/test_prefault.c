#include "libguard/support/prefault.h"
#include "tests/unit/suite.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 128, OFFSET = 24, POPULATE_WRITE = 23 };

static size_t page_size;
static char *memory;
static bool kernel_can_populate;
/* It starts and ends inside a page, and the last page of `memory` is not its own. */
static struct cg_prefault array;

static void set_up(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    memory = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(memory, MAP_FAILED);
    madvise(memory, PAGES * page_size, MADV_NOHUGEPAGE);
    kernel_can_populate = madvise(memory, 0, POPULATE_WRITE) == 0;
    array = (struct cg_prefault){memory + OFFSET, (PAGES - 2) * page_size, 0};
}

static void assert_mapped_pages(size_t count)
{
    unsigned char resident[PAGES];
    ck_assert_int_eq(mincore(memory, PAGES * page_size, resident), 0);
    for (size_t page = 0; page < PAGES; page++)
        ck_assert_msg((resident[page] & 1U) == (kernel_can_populate && page < count), "page %zu of %zu", page, count);
}

START_TEST(pages_are_mapped_in_proportion_to_use)
{
    cg_prefault_ahead(&array, 0);
    assert_mapped_pages(0);
    cg_prefault_ahead(&array, page_size / 8);
    assert_mapped_pages(5);
    cg_prefault_ahead(&array, page_size);
    assert_mapped_pages(33);
}
END_TEST

START_TEST(a_ring_that_went_round_is_mapped_to_its_end_and_no_further)
{
    cg_prefault_ahead(&array, (size_t)-1);
    assert_mapped_pages(PAGES - 1);
}
END_TEST

START_TEST(what_was_written_stays)
{
    memcpy(memory + OFFSET - 2, "kept", sizeof "kept");
    cg_prefault_ahead(&array, page_size);
    ck_assert_str_eq(memory + OFFSET - 2, "kept");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("prefault");
    TCase *cases = tcase_create("prefault");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, pages_are_mapped_in_proportion_to_use);
    tcase_add_test(cases, a_ring_that_went_round_is_mapped_to_its_end_and_no_further);
    tcase_add_test(cases, what_was_written_stays);
    suite_add_tcase(suite, cases);
    return suite;
}
