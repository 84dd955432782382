#include "libguard/modules/jit_options.h"

#include "libguard/image/cubin.h"

#include <string.h>

#define HIGHEST_PTXAS_LEVEL 3 /* the driver's levels go to 4, which is the same */

/* Drivers take these whatever headers we were built with. */
enum { JIT_POSITION_INDEPENDENT = 30, JIT_MIN_BLOCKS = 31, JIT_MAX_THREADS = 32, JIT_OVERRIDE_DIRECTIVES = 33 };

/* Pairs that mean the same. A flag is set by any value but 0. */
static const struct {
    const char *ptxas;
    unsigned jit;
    bool is_flag;
} pairs[] = {
    {"maxrregcount", CU_JIT_MAX_REGISTERS, false},
    {"device-debug", CU_JIT_GENERATE_DEBUG_INFO, true},
    {"generate-line-info", CU_JIT_GENERATE_LINE_INFO, true},
    {"minnctapersm", JIT_MIN_BLOCKS, false},
    {"maxntid", JIT_MAX_THREADS, false},
    {"override-directive-values", JIT_OVERRIDE_DIRECTIVES, true},
};

bool cg_jit_list_copy(struct cg_jit_list *list, const struct cg_jit_options *options)
{
    list->count = 0;
    if (options->count > CG_JIT_OPTION_LIMIT || (options->count > 0 && (!options->names || !options->values)))
        return false;
    for (unsigned i = 0; i < options->count; i++)
        cg_jit_list_add(list, options->names[i], (uintptr_t)options->values[i]);
    return true;
}

void cg_jit_list_add(struct cg_jit_list *list, CUjit_option name, uintptr_t value)
{
    if (list->count == CG_JIT_OPTION_LIMIT)
        return;
    list->names[list->count] = name;
    list->values[list->count++] = (void *)value;
}

bool cg_jit_list_has(const struct cg_jit_list *list, CUjit_option name)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->names[i] == name)
            return true;
    return false;
}

static void add_words(struct cg_ptxas_options *options, const char *words)
{
    cg_ptxas_options_add(options, cg_bytes_of_string(words));
}

static void option_to_ptxas(unsigned name, unsigned value, struct cg_ptxas_options *options)
{
    if (name == CU_JIT_OPTIMIZATION_LEVEL && value < HIGHEST_PTXAS_LEVEL)
        cg_ptxas_options_add_number(options, "opt-level", value);
    if (value == 0)
        return;
    if (name == CU_JIT_THREADS_PER_BLOCK)
        cg_ptxas_options_add_number(options, "maxrregcount", cg_max_registers(value));
    else if (name == CU_JIT_CACHE_MODE)
        add_words(options, value == CU_JIT_CACHE_OPTION_CG ? "-dlcm=cg" : "-dlcm=ca");
    else if (name == JIT_POSITION_INDEPENDENT)
        add_words(options, "-pic=true");
    for (size_t i = 0; i < CG_COUNT(pairs); i++) {
        if (pairs[i].jit == name && pairs[i].is_flag)
            cg_ptxas_options_add_flag(options, pairs[i].ptxas);
        else if (pairs[i].jit == name)
            cg_ptxas_options_add_number(options, pairs[i].ptxas, value);
    }
}

void cg_jit_to_ptxas(const struct cg_jit_list *list, struct cg_ptxas_options *options)
{
    for (unsigned i = 0; i < list->count; i++)
        option_to_ptxas(list->names[i], (unsigned)(uintptr_t)list->values[i], options);
    /* The driver lets debugging override the level, where ptxas would refuse the two together. */
    if (cg_ptxas_option(options, "device-debug"))
        cg_ptxas_options_remove(options, "opt-level");
}
