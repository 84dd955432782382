#include "libguard/instrument/unit.h"

#include <stdlib.h>

void cg_unit_free(struct cg_unit *unit)
{
    for (size_t i = 0; i < unit->function_count; i++)
        free(unit->functions[i].name);
    for (size_t i = 0; i < unit->file_count; i++)
        free(unit->files[i]);
    free(unit->functions);
    free((void *)unit->files);
    free(unit->sites);
    cg_text_free(&unit->text);
    *unit = (struct cg_unit){0};
}
