/* Builds the kernels that the rewriter's unit tests use, and runs the passes on them. */
#include "tests/unit/ptx/fixture.h"
#include "libguard/ptx/ir/parse_function.h"
#include "libguard/ptx/ir/parse_module.h"

#include <string.h>

const struct cg_ptx_settings usual_settings = {.provenance = true, .arch = 90};

static struct cg_text source;
static struct ptx_job job;

static const char *module_with(const char *header, const char *body)
{
    cg_text_free(&source);
    cg_text_printf(&source,
                   "%s.extern .shared .align 16 .b8 dynamic[];\n.const .align 4 .b8 table[64];\n"
                   ".extern .func stop();\n"
                   ".visible .entry kernel(.param .u64 a, .param .u64 b, .param .u32 n)\n{\n"
                   ".reg .b64 %%a, %%b, %%SP, %%SPL, %%d<20>; .reg .b32 %%n, %%t, %%r<20>; .reg .f32 %%f<20>;\n"
                   ".reg .b16 %%h<4>; .reg .pred %%q, %%p<4>;\n"
                   ".shared .align 16 .b8 tile[256], other[256]; .local .align 8 .b8 __local_depot0[48];\n"
                   "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u32 %%n, [n];\n"
                   "mov.u32 %%t, %%tid.x; setp.lt.u32 %%q, %%t, %%n;\n%s\nret;\n}\n",
                   header, body);
    return cg_text_string(&source);
}

const char *kernel_with(const char *body)
{
    return module_with(HEADER, body);
}

struct ptx_checks *planned_for(const char *header, const char *body)
{
    static struct cg_ptx_error error;
    static struct cg_unit unit;
    static struct ptx_module module;
    static struct ptx_function function;
    static struct ptx_exact_check exact_check;
    static struct ptx_checks checks;
    ptx_job_free(&job);
    module_with(header, body);
    ptx_job_start(&job, source.data, source.length, &usual_settings, &error);
    if (setjmp(job.escape))
        ck_abort_msg("at byte %u: %s", job.error_offset, error.message);
    ptx_parse_module(&module, &job);
    ptx_exact_check_start(&exact_check, &module, &unit);
    ptx_parse_function(&function, &module, &module.definitions.items[module.definitions.count - 1]);
    ptx_checks_start(&checks, &function, &exact_check);
    ptx_find_accesses(&checks);
    ptx_plan_checks(&checks);
    return &checks;
}

struct ptx_checks *planned(const char *body)
{
    return planned_for(HEADER, body);
}

const struct ptx_access *last_access(const struct ptx_checks *checks)
{
    ck_assert_uint_gt(checks->accesses.count, 0);
    return &checks->accesses.items[checks->accesses.count - 1];
}

struct cg_unit rewritten(const char *text, const struct cg_ptx_settings *settings)
{
    struct cg_unit unit;
    struct cg_ptx_error error = {0};
    bool done = cg_ptx_rewrite(text, strlen(text), settings, &unit, &error);
    ck_assert_msg(done && !error.message[0], "%u:%u: %s", error.line, error.column, error.message);
    return unit;
}

unsigned occurrences(const char *text, const char *wanted)
{
    unsigned count = 0;
    for (; (text = strstr(text, wanted)); text++)
        count++;
    return count;
}

static void release(void)
{
    ptx_job_free(&job);
    cg_text_free(&source);
}

TCase *add_case(Suite *suite)
{
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, NULL, release);
    suite_add_tcase(suite, tests);
    return tests;
}
