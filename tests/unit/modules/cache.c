#include "libguard/modules/cache.h"

#include "tests/unit/modules/scratch.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIMIT 16000
#define VALUE_SIZE 992

static void set_up(void)
{
    enter_scratch_folder();
    cg_cache_open("a/b", LIMIT);
}

static struct cg_key key(unsigned number)
{
    return (struct cg_key){number, 0};
}

static void put(unsigned number)
{
    uint8_t value[VALUE_SIZE];
    memset(value, (int)number, sizeof value);
    cg_cache_put(key(number), (struct cg_bytes){value, sizeof value});
}

/* A miss is allowed; a wrong value never is. */
static bool has(unsigned number)
{
    struct cg_text value = {0};
    bool found = cg_cache_get(key(number), &value);
    bool right = value.length == (found ? VALUE_SIZE : 0);
    for (size_t i = 0; i < value.length; i++)
        right &= (uint8_t)value.data[i] == (uint8_t)number;
    cg_text_free(&value);
    if (!right)
        abort();
    return found;
}

static const char *file_of(unsigned number)
{
    static char paths[2][64];
    snprintf(paths[number % 2], sizeof paths[0], "a/b/%032x.cudaguard", number);
    return paths[number % 2];
}

static size_t files_matching(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

START_TEST(a_value_is_found_by_its_key_from_any_working_folder)
{
    put(1);
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert(has(1) && !has(2));
}
END_TEST

START_TEST(the_default_is_the_xdg_cache_and_an_empty_path_is_none)
{
    setenv("HOME", scratch_folder, 1);
    setenv("XDG_CACHE_HOME", "relative", 1);
    cg_cache_open(NULL, LIMIT);
    put(1);
    ck_assert_uint_eq(files_matching(".cache/cudaguard/*"), 1);
    setenv("XDG_CACHE_HOME", scratch_folder, 1);
    cg_cache_open(NULL, LIMIT);
    put(1);
    ck_assert_uint_eq(files_matching("cudaguard/*"), 1);
    cg_cache_open("", LIMIT);
    put(1);
    ck_assert(!has(1));
}
END_TEST

START_TEST(damage_is_a_miss_and_is_mended)
{
    put(1);
    put(2);
    if (_i == 0) {
        int file = open(file_of(1), O_WRONLY);
        ck_assert(pwrite(file, "x", 1, 500) == 1 && close(file) == 0);
    } else if (_i < 4) {
        ck_assert_int_eq(truncate(file_of(1), (off_t[]){0, 5, 500}[_i - 1]), 0);
    } else if (_i == 4) {
        ck_assert_int_eq(rename(file_of(2), file_of(1)), 0);
    } else {
        ck_assert(unlink(file_of(1)) == 0 && mkfifo(file_of(1), S_IRWXU) == 0);
    }
    ck_assert(!has(1));
    put(1);
    ck_assert(has(1));
}
END_TEST

START_TEST(an_unusable_folder_is_harmless)
{
    ck_assert_int_eq(close(creat("a", S_IRWXU)), 0);
    put(1);
    ck_assert(!has(1));
}
END_TEST

START_TEST(a_limit_on_file_size_does_not_kill_the_process)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){VALUE_SIZE / 2, limit.rlim_max});
    put(1);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(!has(1));
}
END_TEST

START_TEST(the_least_recently_used_go_first_and_other_files_stay)
{
    put(0);
    ck_assert_int_eq(close(creat("a/b/notes.txt", S_IRWXU)), 0);
    utimensat(AT_FDCWD, "a/b/notes.txt", (struct timespec[2]){0}, 0);
    for (unsigned number = 1; number < 60; number++) {
        put(number);
        utimensat(AT_FDCWD, file_of(number), (struct timespec[]){{number, 0}, {number, 0}}, 0);
        ck_assert(has(1));
        ck_assert_uint_le(files_matching("a/b/*.cudaguard") * VALUE_SIZE, LIMIT);
    }
    ck_assert(has(59) && has(50) && !has(2));
    ck_assert_int_eq(access("a/b/notes.txt", F_OK), 0);
}
END_TEST

START_TEST(processes_that_write_read_and_trim_at_once_see_whole_values)
{
    for (int process = 0; process < 4; process++) {
        if (fork() != 0)
            continue;
        for (unsigned round = 0; round < 200; round++)
            if (!has(round % 24))
                put(round % 24);
        _exit(0);
    }
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    ck_assert_uint_gt(files_matching("a/b/*.cudaguard"), 0);
    ck_assert_uint_eq(files_matching("a/b/*.cudaguard.*"), 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("cache");
    tcase_add_checked_fixture(tests, set_up, remove_scratch_folder);
    tcase_add_test(tests, a_value_is_found_by_its_key_from_any_working_folder);
    tcase_add_test(tests, the_default_is_the_xdg_cache_and_an_empty_path_is_none);
    tcase_add_loop_test(tests, damage_is_a_miss_and_is_mended, 0, 6);
    tcase_add_test(tests, an_unusable_folder_is_harmless);
    tcase_add_test(tests, a_limit_on_file_size_does_not_kill_the_process);
    tcase_add_test(tests, the_least_recently_used_go_first_and_other_files_stay);
    tcase_add_test(tests, processes_that_write_read_and_trim_at_once_see_whole_values);
    Suite *suite = suite_create("modules");
    suite_add_tcase(suite, tests);
    return suite;
}
