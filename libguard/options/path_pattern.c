#include "libguard/options/path_pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long cg_process_rank(void)
{
    /* The innermost launcher comes first: srun may start torchrun or mpirun, whose children inherit Slurm's rank. */
    static const char *const variables[] = {"RANK",     "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK",
                                            "PMI_RANK", "PALS_RANKID",          "SLURM_PROCID"};
    for (size_t i = 0; i < CG_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits > 0 && digits < 10 && !value[digits])
            return strtol(value, NULL, 10);
    }
    return -1;
}

void cg_host_name(char name[CG_HOST_NAME_SIZE])
{
    if (gethostname(name, CG_HOST_NAME_SIZE) != 0)
        snprintf(name, CG_HOST_NAME_SIZE, "unknown");
    name[CG_HOST_NAME_SIZE - 1] = '\0';
}

/* The length of the pattern whose % is at `at`, or 0 if there is no such pattern. */
static size_t pattern_length(const char *at)
{
    if (at[1] && strchr("phr%", at[1]))
        return 2;
    if (at[1] != 'q' || at[2] != '{')
        return 0;
    size_t name = strcspn(at + 3, "}");
    return name && at[3 + name] ? name + 4 : 0;
}

static void add_variable(struct cg_text *path, const char *name, size_t length)
{
    char *terminated = strndup(name, length);
    const char *value = terminated ? getenv(terminated) : NULL;
    path->failed |= !terminated;
    cg_text_add(path, value ? value : "");
    free(terminated);
}

static void add_pattern(struct cg_text *path, const char *at, size_t length)
{
    if (at[1] == 'p' || at[1] == 'r') {
        long rank = at[1] == 'r' ? cg_process_rank() : -1;
        cg_text_printf(path, "%ld", rank >= 0 ? rank : (long)getpid());
    } else if (at[1] == 'h') {
        char host[CG_HOST_NAME_SIZE];
        cg_host_name(host);
        cg_text_add(path, host);
    } else if (at[1] == 'q') {
        add_variable(path, at + 3, length - 4);
    } else {
        cg_text_add(path, "%");
    }
}

bool cg_path_expand(const char *pattern, struct cg_text *path)
{
    for (size_t length; *pattern; pattern += length) {
        length = *pattern == '%' ? pattern_length(pattern) : strcspn(pattern, "%");
        if (!length)
            return false;
        if (path && *pattern == '%')
            add_pattern(path, pattern, length);
        else if (path)
            cg_text_append(path, pattern, length);
    }
    return true;
}
