#include "tests/unit/report/fixture.h"

#include "libguard/support/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

unsigned allocations_until_failure;
bool stay_out_of_memory;

static bool out_of_memory(void)
{
    if (allocations_until_failure == 1 && stay_out_of_memory)
        return true;
    return allocations_until_failure && --allocations_until_failure == 0;
}

#define WRAP(type, name, parameters, arguments)                  \
    type __real_##name parameters;                               \
    type __wrap_##name parameters                                \
    {                                                            \
        return out_of_memory() ? NULL : __real_##name arguments; \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, (const char *string), (string))
WRAP(char *, strndup, (const char *string, size_t length), (string, length))

#define RUNTIME .function = "cudaMalloc", .module = "/lib/libcudart.so.13", .offset = 0x10, .runtime = true
#define AT(name, number) \
    .function = (name), .file = "saxpy.cu", .line = (number), .module = "/bin/saxpy", .offset = 0x8d9a

/* Stands in for the real one, so that the reports can be compared whole. */
struct cg_frames cg_stack_frames(cg_stack_id id)
{
    static struct cg_frame stacks[][9] = {
        [ALLOCATION_STACK] = {{RUNTIME}, {AT("main", 14)}},
        [LAUNCH_STACK] = {{RUNTIME}, {AT("main", 15)}, {RUNTIME}},
        [COPY_STACK] = {{RUNTIME}, {AT("fetch(float*)", 3)}, {AT("main", 16)}},
        [SAME_COPY_OTHER_CALLER] = {{RUNTIME}, {AT("fetch(float*)", 3)}, {AT("main", 17)}},
        [STACK_WITHOUT_LINES] = {{.function = "main", .module = "/bin/saxpy", .offset = 0x8d9a}},
        [DEEP_STACK] = {{RUNTIME},
                        {AT("a", 1)},
                        {AT("b", 2)},
                        {AT("c", 3)},
                        {AT("d", 4)},
                        {AT("e", 5)},
                        {AT("f", 6)},
                        {AT("g", 7)}},
    };
    struct cg_frames frames = {stacks[id], 0};
    while (frames.items[frames.count].function)
        frames.count++;
    return frames;
}

static char folder[] = "/tmp/cudaguard-report-XXXXXX";
static struct cg_options options;
static struct cg_text file_text;

static void set_up(void)
{
    clearenv();
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    write_file("saxpy.cu", "\n\n\tcudaMemcpy(to, y, 28);\r\n\n\n\n\n    out[i] = x[i] + y[i + 1];  \n");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void tear_down(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void start(const char *settings)
{
    int file = open("stderr", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert(file >= 0 && dup2(file, STDERR_FILENO) == STDERR_FILENO && close(file) == 0);
    char all[256];
    snprintf(all, sizeof all, "json_file=json:%s", settings);
    struct cg_text error = {0};
    ck_assert_msg(cg_options_parse(&options, all, &error) && cg_report_configure(&options, &error), "%s", error.data);
    cg_report_start();
}

int finish(void)
{
    return cg_report_finish(&(struct cg_coverage){.launches = 1, .launches_checked = 1, .buffers_guarded = 3}, 0);
}

const char *contents(const char *path)
{
    cg_text_free(&file_text);
    ck_assert_int_eq(cg_read_file(path, SIZE_MAX, &file_text), 0);
    return cg_text_string(&file_text);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0, length = strlen(part);
    for (const char *end = text + strlen(text); (text = memmem(text, (size_t)(end - text), part, length)); text++)
        count++;
    return count;
}

struct cg_finding over_read(void)
{
    return (struct cg_finding){.detector = CG_DETECTOR_ACCESS,
                               .access = CG_ACCESS_READ,
                               .space = CG_SPACE_GLOBAL,
                               .has_address = true,
                               .has_thread = true,
                               .address = 0x7f59c0c00000,
                               .size = 4,
                               .mangled = "_Z8add_nextiPKfS0_Pf",
                               .library = "/opt/app/libkernels.so.2",
                               .file = "saxpy.cu",
                               .line = 8,
                               .block = {2047},
                               .thread = {511},
                               .stack = LAUNCH_STACK,
                               .allocation = {true, false, 0x7f59c0800000, 4 << 20, NULL, ALLOCATION_STACK, 0}};
}

struct cg_finding long_copy(void)
{
    return (struct cg_finding){.access = CG_ACCESS_READ,
                               .space = CG_SPACE_GLOBAL,
                               .has_address = true,
                               .address = 0x1000,
                               .size = 28,
                               .api = "cuMemcpyDtoH",
                               .stack = COPY_STACK,
                               .allocation = {true, false, 0x1000, 20, NULL, ALLOCATION_STACK, 0}};
}

struct cg_finding damaged_canary(uint64_t address)
{
    return (struct cg_finding){.detector = CG_DETECTOR_CANARY,
                               .access = CG_ACCESS_WRITE,
                               .space = CG_SPACE_GLOBAL,
                               .has_address = true,
                               .address = address + 20,
                               .size = 1,
                               .stack = COPY_STACK,
                               .allocation = {true, false, address, 20, NULL, ALLOCATION_STACK, 0}};
}

cg_finding_handle report(struct cg_finding finding)
{
    return cg_report_finding(&finding);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("report");
    TCase *cases = tcase_create("report");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    add_text_tests(cases);
    add_merging_tests(cases);
    add_suppression_tests(cases);
    add_survival_tests(cases);
    suite_add_tcase(suite, cases);
    return suite;
}
