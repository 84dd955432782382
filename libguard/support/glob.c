#include "libguard/support/glob.h"

#include <string.h>

static bool in_set(const char *set, const char *end, char byte)
{
    bool negated = *set == '!' || *set == '^';
    for (set += negated; set < end; set++) {
        unsigned char low = (unsigned char)*set;
        if (end - set > 2 && set[1] == '-')
            set += 2;
        if (low <= (unsigned char)byte && (unsigned char)byte <= (unsigned char)*set)
            return !negated;
    }
    return negated;
}

/* What follows the glob's next element if that matches `byte`, else NULL. */
static const char *match_one(const char *glob, const char *end, char byte)
{
    const char *close = *glob == '[' ? memchr(glob, ']', (size_t)(end - glob)) : NULL;
    if (close && close > glob + 1)
        return in_set(glob + 1, close, byte) ? close + 1 : NULL;
    if (*glob == '\\' && glob + 1 < end)
        return glob[1] == byte ? glob + 2 : NULL;
    return *glob == '?' || *glob == byte ? glob + 1 : NULL;
}

bool cg_glob_matches(const char *glob, size_t glob_length, const char *name, size_t name_length)
{
    /* Only the last star is ever retried, so there is no exponential case. */
    const char *end = glob + glob_length, *after_star = NULL;
    for (size_t at = 0, star_took_until = 0; at < name_length;) {
        if (glob < end && *glob == '*') {
            after_star = ++glob;
            star_took_until = at;
            continue;
        }
        const char *next = glob < end ? match_one(glob, end, name[at]) : NULL;
        if (!next && !after_star)
            return false;
        glob = next ? next : after_star;
        at = next ? at + 1 : ++star_took_until;
    }
    while (glob < end && *glob == '*')
        glob++;
    return glob == end;
}
