/* The settings in CUDAGUARD_OPTIONS: `name=value`, separated by colons. The options are listed in options.def. */
#pragma once

#include "libguard/options/values.h"
#include "libguard/support/text.h"

#define CG_OPTIONS_VARIABLE "CUDAGUARD_OPTIONS"
#define CG_USAGE_EXIT_STATUS 125

enum cg_verify { CG_VERIFY_LAUNCH, CG_VERIFY_SYNC, CG_VERIFY_EXIT };
enum cg_machine_code { CG_MACHINE_CODE_OFF, CG_MACHINE_CODE_AUTO, CG_MACHINE_CODE_ALL, CG_MACHINE_CODE_FORCE };
enum cg_view_bounds { CG_VIEWS_OFF, CG_VIEWS_WARN, CG_VIEWS_ERROR };
enum cg_fence { CG_FENCE_OFF, CG_FENCE_END, CG_FENCE_START };
enum cg_color { CG_COLOR_AUTO, CG_COLOR_ALWAYS, CG_COLOR_NEVER };
/* The bits of the `require` option. */
enum cg_require { CG_REQUIRE_CUDA = 1, CG_REQUIRE_ACCESS = 2 };

enum {
#define CG_OPTION(type, name, ...) CG_OPTION_INDEX_##name,
#include "libguard/options/options.def"
#undef CG_OPTION
    CG_OPTION_COUNT
};

/* A string option is NULL while it has its default value. cache_dir is empty when the cache is off. */
struct cg_options { /* NOLINT(clang-analyzer-optin.performance.Padding): the order is the manual's */
#define CG_OPTION(type, name, ...) type name;
#include "libguard/options/options.def"
#undef CG_OPTION
    /* These two own the strings above. */
    char *given[CG_OPTION_COUNT];    /* each value as it was last set, or NULL */
    char *expanded[CG_OPTION_COUNT]; /* a path that was given with a leading ~, or NULL */
};

/* Sets the defaults, and then applies `settings`, which may be NULL. On failure `error` says what is wrong and what is
 * accepted, and `options` holds the defaults. */
bool cg_options_parse(struct cg_options *options, const char *settings, struct cg_text *error);
void cg_options_free(struct cg_options *options);

/* Whether kernel_name and kernel_name_exclude let the kernel have access checks. `demangled` may be NULL. */
bool cg_options_want_kernel(const struct cg_options *options, const char *mangled, const char *demangled);

/* Whether the run must launch a kernel that kernel_name selects. Otherwise a misspelt name would pass require=access.
 */
static inline bool cg_options_require_match(const struct cg_options *options)
{
    return options->kernel_name && options->require & CG_REQUIRE_ACCESS;
}

extern const struct cg_option cg_option_table[CG_OPTION_COUNT];

/* Both take '-' for '_'. For an unknown name the first returns NULL, and the second the most similar option. */
const struct cg_option *cg_option_find(const char *name, size_t length);
const struct cg_option *cg_option_nearest(const char *name, size_t length);
/* Appends `name=value` to `settings`, after a colon if need be, quoted so that it is read back as it is. */
void cg_option_append(struct cg_text *settings, const char *name, const char *value);
/* Appends each path in `options` that starts at `folder` or at ~ as an absolute one, so that a child with another
 * folder or home finds the same file. */
void cg_options_anchor(const struct cg_options *options, const char *folder, struct cg_text *settings);
