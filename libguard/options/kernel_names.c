#include "libguard/options/kernel_names.h"

#include "libguard/support/glob.h"

#include <string.h>

/* The length of `name` without the bracketed group that it ends in. */
static size_t without_last_group(const char *name, size_t length, char open, char close)
{
    if (!length || name[length - 1] != close)
        return length;
    size_t depth = 0;
    for (size_t at = length; at-- > 0;) {
        depth += name[at] == close;
        if (name[at] == open && --depth == 0)
            return at;
    }
    return length;
}

/* Only a template's demangled name has a return type, and a kernel's is always void. */
static const char *without_return_type(const char *demangled)
{
    return strncmp(demangled, "void ", 5) == 0 ? demangled + 5 : demangled;
}

size_t cg_kernel_instance_length(const char *name)
{
    return without_last_group(name, strlen(name), '(', ')');
}

const char *cg_kernel_bare_name(const char *demangled, size_t *length)
{
    const char *name = without_return_type(demangled);
    *length = without_last_group(name, cg_kernel_instance_length(name), '<', '>');
    return name;
}

bool cg_kernel_matches(const char *glob, size_t glob_length, const char *mangled, const char *demangled)
{
    if (mangled && cg_glob_matches(glob, glob_length, mangled, strlen(mangled)))
        return true;
    if (!demangled)
        return false;
    size_t bare;
    const char *name = cg_kernel_bare_name(demangled, &bare);
    return cg_glob_matches(glob, glob_length, demangled, strlen(demangled)) ||
           cg_glob_matches(glob, glob_length, name, strlen(name)) ||
           cg_glob_matches(glob, glob_length, name, cg_kernel_instance_length(name)) ||
           cg_glob_matches(glob, glob_length, name, bare);
}

/* A comma between brackets belongs to the name, as in `f<int, 4>`, unless the brackets are never closed. */
static size_t first_glob_length(const char *globs)
{
    size_t depth = 0, at = 0;
    for (; globs[at] && (globs[at] != ',' || depth); at++) {
        if (globs[at] == '(' || globs[at] == '<')
            depth++;
        else if (depth && (globs[at] == ')' || globs[at] == '>'))
            depth--;
    }
    return depth ? strcspn(globs, ",") : at;
}

bool cg_kernel_matches_any(const char *globs, const char *mangled, const char *demangled)
{
    while (*(globs += strspn(globs, ", "))) {
        size_t length = first_glob_length(globs);
        while (globs[length - 1] == ' ')
            length--;
        if (cg_kernel_matches(globs, length, mangled, demangled))
            return true;
        globs += length;
    }
    return false;
}
