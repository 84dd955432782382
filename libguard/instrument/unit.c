#include "libguard/instrument/unit.h"

#include <stdlib.h>
#include <string.h>

bool cg_is_compilers_string(const char *name)
{
    return strstr(name, "$str") || strstr(name, "__unnamed");
}

void cg_function_drop_twin(struct cg_function *function)
{
    free(function->twin);
    function->twin = NULL;
}

void cg_unit_free(struct cg_unit *unit)
{
    for (size_t i = 0; i < unit->function_count; i++) {
        free(unit->functions[i].name);
        free(unit->functions[i].twin);
    }
    for (size_t i = 0; i < unit->file_count; i++)
        free(unit->files[i]);
    for (size_t i = 0; i < unit->variable_count; i++)
        free(unit->variables[i]);
    free((void *)unit->variables);
    free(unit->functions);
    free((void *)unit->files);
    free(unit->sites);
    cg_text_free(&unit->text);
    *unit = (struct cg_unit){0};
}
