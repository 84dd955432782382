/* Each test runs in its own process and its own empty folder, with made-up stacks. */
#pragma once

#include "libguard/report/report.h"
#include "tests/unit/suite.h"

#include <string.h>

enum { ALLOCATION_STACK = 1, LAUNCH_STACK, COPY_STACK, SAME_COPY_OTHER_CALLER, STACK_WITHOUT_LINES, DEEP_STACK };

#define assert_holds(text, part) ck_assert_msg(strstr(text, part), "no '%s' in:\n%.3000s", part, text)
#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "'%s' in:\n%.3000s", part, text)

/* Stderr goes to the file "stderr", and JSON to "json", unless `settings` says otherwise. */
void start(const char *settings);
/* Removes the folder, for a test that won't return. */
void tear_down(void);
/* With one checked launch and three buffers. Returns what a status of 0 becomes. */
int finish(void);
/* Valid until the next call. */
const char *contents(const char *path);
void write_file(const char *path, const char *text);
size_t occurrences(const char *text, const char *part);
/* A kernel's read of the float after a 4 MiB buffer, at saxpy.cu:8. */
struct cg_finding over_read(void);
/* A copy that runs 8 bytes past a 20-byte buffer. */
struct cg_finding long_copy(void);
struct cg_finding damaged_canary(uint64_t address);
cg_finding_handle report(struct cg_finding finding);

/* Counts down with each allocation; the one that takes it to 0 fails, and with `stay_out_of_memory` all later ones. */
extern unsigned allocations_until_failure;
extern bool stay_out_of_memory;

void add_text_tests(TCase *cases);
void add_merging_tests(TCase *cases);
void add_suppression_tests(TCase *cases);
void add_survival_tests(TCase *cases);
