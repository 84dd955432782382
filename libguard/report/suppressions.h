/*
 * Rules for findings to leave out, one a line. A rule is one or more `field=glob`, all of which must match:
 *
 *     kind=out-of-bounds kernel=cutlass::* library=libvendor.so*   # a comment
 */
#pragma once

#include "libguard/report/phrases.h"

#define CG_SUPPRESSIONS_LARGEST_FILE (16 << 20)
#define CG_SUPPRESSION_FIELDS 6
/* Holds the path of a pipe, a newline, and the rules that came through it. */
#define CG_PIPED_RULES_VARIABLE "CUDAGUARD_PIPED_SUPPRESSIONS"

struct cg_suppression {
    char *globs[CG_SUPPRESSION_FIELDS]; /* NULL for a field that the rule doesn't name */
    unsigned line;
    bool used;
};

struct cg_suppressions {
    CG_VECTOR(struct cg_suppression) rules;
};

/* These read rules. On failure there are none, and `error` has the file's name, the line and the cause. */
bool cg_suppressions_load(struct cg_suppressions *suppressions, const char *path, struct cg_text *error);
bool cg_suppressions_parse(struct cg_suppressions *suppressions, const char *name, const char *bytes, size_t length,
                           struct cg_text *error);
/* A pipe can be read only once, so this one leaves its rules in the environment, where child processes find them. */
bool cg_suppressions_load_for_run(struct cg_suppressions *suppressions, const char *path, struct cg_text *error);
void cg_suppressions_free(struct cg_suppressions *suppressions);

bool cg_suppression_matches(const struct cg_suppression *rule, const struct cg_details *details);
/* True if any rule matches. All that do are marked as used. */
bool cg_suppressions_apply(struct cg_suppressions *suppressions, const struct cg_details *details);

/* Appends the rule as it would be written in a file. */
void cg_suppression_text(struct cg_text *text, const struct cg_suppression *rule);
/* Appends a rule that matches the finding, even after its line has moved or the project is built elsewhere. */
void cg_suppression_generate(struct cg_text *text, const struct cg_details *details);
/* The same, but it never tells the instances of a kernel template apart. */
void cg_suppression_outline(struct cg_text *text, const struct cg_details *details);
/* Appends the generated rule, with a sentence on where to put it. */
void cg_suppression_offer(struct cg_text *text, const struct cg_details *details);
/* Appends a line for each rule of the file `path` that matched nothing. */
void cg_add_unused_suppressions(struct cg_text *text, const struct cg_style *style, const char *path,
                                const struct cg_suppressions *suppressions);

enum cg_suppression_field {
    CG_SUPPRESS_KIND,
    CG_SUPPRESS_KERNEL,
    CG_SUPPRESS_API,
    CG_SUPPRESS_FILE,
    CG_SUPPRESS_FUNCTION,
    CG_SUPPRESS_LIBRARY,
};

extern const char *const cg_suppression_fields[CG_SUPPRESSION_FIELDS];
