/*
 * Adds checks to a cubin, as the library would, and prints a line for each function:
 *
 *   NAME REASON|checked CHECKED_ACCESSES UNCHECKED_ACCESSES PASSED_ROOTS LOOKUPS
 *
 * The last two are its twin's, and LOOKUPS counts the accesses that still need the table: not those that its list
 * serves.
 */
#include "libguard/sass/patch.h"
#include "libguard/support/mapped_file.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    bool is_plain = count == 4 && strcmp(arguments[3], "--plain") == 0;
    bool init_check = count == 4 && strcmp(arguments[3], "--init-check") == 0;
    if (count != 3 + is_plain + init_check) {
        fputs("usage: patch_cubin INPUT OUTPUT [--plain | --init-check]\n", stderr);
        return 2;
    }
    struct cg_sass_settings settings = {.plain = is_plain, .provenance = true, .twins = true, .init_check = init_check};
    struct cg_unit unit;
    enum cg_skip_reason reason = cg_sass_patch(cg_map_file(arguments[1]), &settings, &unit, &(unsigned){0});
    FILE *output = reason ? NULL : fopen(arguments[2], "wb");
    if (!output || fwrite(unit.text.data, 1, unit.text.length, output) != unit.text.length || fclose(output) != 0) {
        fprintf(stderr, "patch_cubin: %s\n", reason ? cg_skip_name(reason) : "can't write the output");
        return 1;
    }
    for (const struct cg_function *function = unit.functions; function < unit.functions + unit.function_count;
         function++)
        printf("%s %s %u %u %u %u\n", function->name,
               function->skip_reason ? cg_skip_name(function->skip_reason) : "checked", function->checked_accesses,
               function->unchecked_accesses, function->twin ? function->twin->root_count : 0,
               function->twin ? function->twin->lookup_count : function->checked_accesses);
    cg_unit_free(&unit);
    return 0;
}
