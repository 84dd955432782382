/* Matches rules against findings, and makes the rule for a finding. */
#include "libguard/report/suppressions.h"

#include "libguard/options/kernel_names.h"
#include "libguard/options/quoting.h"
#include "libguard/support/glob.h"
#include "libguard/support/paths.h"

#include <string.h>

const char *const cg_suppression_fields[] = {
    [CG_SUPPRESS_KIND] = "kind", [CG_SUPPRESS_KERNEL] = "kernel",     [CG_SUPPRESS_API] = "api",
    [CG_SUPPRESS_FILE] = "file", [CG_SUPPRESS_FUNCTION] = "function", [CG_SUPPRESS_LIBRARY] = "library",
};

static bool word_matches(const char *glob, const char *word)
{
    return word && cg_glob_matches(glob, strlen(glob), word, strlen(word));
}

/* A glob matches the whole path, or the part after any of its slashes. */
static bool path_matches(const char *glob, const char *path)
{
    while (path && !word_matches(glob, path)) {
        path = strchr(path, '/');
        path = path ? path + 1 : NULL;
    }
    return path != NULL;
}

static bool function_matches(const char *glob, struct cg_frames stack)
{
    for (size_t i = 0; i < stack.count; i++) {
        if (cg_kernel_matches(glob, strlen(glob), NULL, stack.items[i].function))
            return true;
    }
    return false;
}

/* A glob matches any library or source file that the call went through, up to the first frame of the user's own code.
 */
static bool call_matches(const char *glob, struct cg_frames stack, enum cg_suppression_field field)
{
    for (size_t i = 0; i < stack.count; i++) {
        if (path_matches(glob, field == CG_SUPPRESS_FILE ? stack.items[i].file : stack.items[i].module))
            return true;
        if (!stack.items[i].runtime)
            break;
    }
    return false;
}

static bool field_matches(enum cg_suppression_field field, const char *glob, const struct cg_details *details)
{
    struct cg_details_suspect kernel = cg_details_blamed_kernel(details);
    unsigned line;
    switch (field) {
    case CG_SUPPRESS_KIND:
        return word_matches(glob, details->kind);
    case CG_SUPPRESS_KERNEL:
        return cg_kernel_matches(glob, strlen(glob), kernel.mangled, kernel.kernel);
    case CG_SUPPRESS_API:
        return word_matches(glob, details->api);
    case CG_SUPPRESS_FILE:
        return path_matches(glob, cg_details_blamed_line(details, &line)) || path_matches(glob, details->header_file) ||
               path_matches(glob, details->generated_file) ||
               (!(details->mangled && details->file) && call_matches(glob, cg_details_blamed_stack(details), field));
    case CG_SUPPRESS_FUNCTION:
        return function_matches(glob, cg_details_blamed_stack(details)) ||
               function_matches(glob, details->allocation.stack);
    case CG_SUPPRESS_LIBRARY:
        return path_matches(glob, details->library) || call_matches(glob, cg_details_blamed_stack(details), field);
    }
    return false;
}

static bool all_fields_match(const struct cg_suppression *rule, const struct cg_details *details)
{
    for (enum cg_suppression_field field = 0; field < CG_SUPPRESSION_FIELDS; field++) {
        if (rule->globs[field] && !field_matches(field, rule->globs[field], details))
            return false;
    }
    return true;
}

/* A rule may name the newest suspect as well as the likeliest, since stored rules were made from that one. */
bool cg_suppression_matches(const struct cg_suppression *rule, const struct cg_details *details)
{
    struct cg_details from_newest = *details;
    while (from_newest.suspect_count && !from_newest.suspects->newest) {
        from_newest.suspects++;
        from_newest.suspect_count--;
    }
    return all_fields_match(rule, details) || (from_newest.suspect_count && all_fields_match(rule, &from_newest));
}

bool cg_suppressions_apply(struct cg_suppressions *suppressions, const struct cg_details *details)
{
    bool suppressed = false;
    CG_VECTOR_EACH (rule, &suppressions->rules) {
        if ((!suppressed || !rule->used) && cg_suppression_matches(rule, details))
            suppressed = rule->used = true;
    }
    return suppressed;
}

void cg_suppression_text(struct cg_text *text, const struct cg_suppression *rule)
{
    const char *separator = "";
    for (size_t field = 0; field < CG_SUPPRESSION_FIELDS; field++) {
        if (rule->globs[field]) {
            cg_text_printf(text, "%s%s=", separator, cg_suppression_fields[field]);
            cg_add_quoted(text, rule->globs[field]);
            separator = " ";
        }
    }
}

/* Appends a condition that matches exactly `literal`. A byte that isn't printable ASCII becomes the wildcard '?'. */
static void add_literal(struct cg_text *text, enum cg_suppression_field field, const char *literal, size_t length)
{
    struct cg_text glob = {0};
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", literal[i]))
            cg_text_add(&glob, "\\");
        cg_text_append(&glob, literal[i] >= ' ' && literal[i] <= '~' ? &literal[i] : "?", 1);
    }
    if (glob.length) {
        cg_text_printf(text, " %s=", cg_suppression_fields[field]);
        cg_add_quoted(text, glob.data);
    }
    text->failed |= glob.failed;
    cg_text_free(&glob);
}

static void add_kind(struct cg_text *text, const struct cg_details *details)
{
    cg_text_printf(text, "kind=%s", cg_kind_of_word(details->kind) < 0 ? "*" : details->kind);
}

static void add_bare_name(struct cg_text *text, enum cg_suppression_field field, const char *name)
{
    size_t length;
    const char *bare = cg_kernel_bare_name(name, &length);
    add_literal(text, field, bare, length);
}

static void add_last_part(struct cg_text *text, enum cg_suppression_field field, const char *path)
{
    add_literal(text, field, cg_path_last_part(path), strlen(cg_path_last_part(path)));
}

void cg_suppression_outline(struct cg_text *text, const struct cg_details *details)
{
    const char *kernel = cg_details_blamed_kernel(details).kernel;
    const struct cg_frame *frame = cg_user_frame(cg_details_blamed_stack(details));
    const struct cg_frame *allocator = cg_user_frame(details->allocation.stack);
    /* The call that happened to notice a damaged canary says nothing about the bug. */
    bool only_noticed = !kernel && allocator && cg_details_is_from(details, CG_DETECTOR_CANARY);
    const struct cg_frame *named = only_noticed ? allocator : frame;

    add_kind(text, details);
    if (kernel)
        add_bare_name(text, CG_SUPPRESS_KERNEL, kernel);
    else if (details->api && cg_details_is_from(details, CG_DETECTOR_API))
        add_literal(text, CG_SUPPRESS_API, details->api, strlen(details->api));
    if (details->file)
        add_last_part(text, CG_SUPPRESS_FILE, details->file);
    if (!kernel && named && named->function)
        add_bare_name(text, CG_SUPPRESS_FUNCTION, named->function);
    else if (!kernel && frame && frame->module)
        add_last_part(text, CG_SUPPRESS_LIBRARY, frame->module);
}

/* A framework runs all of its operations through a few kernels, such as for_each, whose template arguments say which
 * operation it is. Those then name types in some scope, unlike the `<float, 4>` of an ordinary kernel. */
void cg_suppression_generate(struct cg_text *text, const struct cg_details *details)
{
    const char *kernel = cg_details_blamed_kernel(details).kernel;
    size_t bare = 0;
    const char *name = kernel ? cg_kernel_bare_name(kernel, &bare) : "";
    size_t length = cg_kernel_instance_length(name);
    if (!memmem(name + bare, length - bare, "::", 2)) {
        cg_suppression_outline(text, details);
        return;
    }
    unsigned line;
    const char *file = cg_details_blamed_line(details, &line);
    add_kind(text, details);
    add_literal(text, CG_SUPPRESS_KERNEL, name, length);
    if (file)
        add_last_part(text, CG_SUPPRESS_FILE, file);
}

void cg_suppression_offer(struct cg_text *text, const struct cg_details *details)
{
    cg_text_add(text, "  To suppress it, add this line to the file that the suppressions option names:\n      ");
    cg_suppression_generate(text, details);
    cg_text_add(text, "\n");
}

void cg_add_unused_suppressions(struct cg_text *text, const struct cg_style *style, const char *path,
                                const struct cg_suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->rules.count; i++) {
        const struct cg_suppression *rule = &suppressions->rules.items[i];
        if (rule->used)
            continue;
        cg_text_add(text, "  Unused suppression at ");
        cg_add_line(text, style, path, rule->line);
        cg_text_add(text, ": ");
        cg_suppression_text(text, rule);
        cg_text_add(text, "\n");
    }
}
