#pragma once

#include "libguard/support/basics.h"
#include "libguard/support/text.h"

#define CG_USAGE_EXIT_STATUS 125
#define CG_PADDING_AUTO UINT64_MAX

enum cg_verify { CG_VERIFY_LAUNCH, CG_VERIFY_SYNC, CG_VERIFY_EXIT };
enum cg_fence { CG_FENCE_OFF, CG_FENCE_END, CG_FENCE_START };
enum cg_color { CG_COLOR_AUTO, CG_COLOR_ALWAYS, CG_COLOR_NEVER };
enum cg_require { CG_REQUIRE_CUDA = 1, CG_REQUIRE_ACCESS = 2 };

struct cg_options {
    bool access_checks, plain_checks, provenance, framework_pools, poison, leak_check;
    bool halt_on_error, abort_on_error, child_errors, gen_suppressions;
    enum cg_verify verify;
    enum cg_fence fence;
    enum cg_color color;
    unsigned require; /* enum cg_require bits */
    uint64_t padding, padding_before, fence_align, quarantine;
    unsigned error_exitcode, print_limit, verbosity;
    /* NULL where not set. */
    char *log_file, *json_file, *kernel_name, *kernel_name_exclude, *suppressions, *cache_dir;
};

/* The defaults, then `settings` (which may be NULL). On failure `error` says what is wrong and what is accepted. */
bool cg_options_parse(struct cg_options *options, const char *settings, struct cg_text *error);
void cg_options_free(struct cg_options *options);

/* Applies kernel_name and kernel_name_exclude. `demangled` may be NULL. */
bool cg_options_want_kernel(const struct cg_options *options, const char *mangled, const char *demangled);
