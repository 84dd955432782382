#include "libguard/sass/lines.h"

#include "libguard/instrument/library_paths.h"

#include <stdio.h>

struct sass_line_place {
    uint64_t address;
    size_t row;
};

/* Of the rows for one address, the last is the innermost call's. */
static int by_address(const void *left, const void *right)
{
    const struct sass_line_place *a = left, *b = right;
    return a->address != b->address ? (a->address > b->address) - (a->address < b->address)
                                    : (a->row > b->row) - (a->row < b->row);
}

bool sass_lines_read(struct sass_lines *lines, const struct cg_elf *elf, struct cg_unit *unit)
{
    *lines = (struct sass_lines){0};
    const struct cg_line_table *table = &lines->table;
    if (!cg_line_table_read(&lines->table, elf, ".debug_line") ||
        !(lines->places = calloc(table->rows.count + 1, sizeof *lines->places)) ||
        !(unit->files = (char **)calloc(table->files.count + 1, sizeof *unit->files)))
        return false;
    CG_VECTOR_EACH (file, &table->files) {
        bool is_whole = !file->folder[0] || file->name[0] == '/';
        if (asprintf(&unit->files[unit->file_count], "%s%s%s", is_whole ? "" : file->folder, is_whole ? "" : "/",
                     file->name) < 0)
            return false;
        unit->file_count++;
    }
    for (size_t row = 0; row < table->rows.count; row++)
        if (table->rows.items[row].line && table->rows.items[row].file != CG_NO_FILE)
            lines->places[lines->count++] = (struct sass_line_place){table->rows.items[row].address, row};
    qsort(lines->places, lines->count, sizeof *lines->places, by_address);
    return true;
}

void sass_lines_free(struct sass_lines *lines)
{
    cg_line_table_free(&lines->table);
    free(lines->places);
}

static bool is_users_line(const struct cg_line_row *row, const struct cg_unit *unit)
{
    return row->line && row->file != CG_NO_FILE && !cg_is_library_path(unit->files[row->file]);
}

void sass_place_site(struct cg_site *site, const struct sass_lines *lines, const struct cg_unit *unit, size_t section)
{
    uint64_t address = (uint64_t)section << 32 | site->pc;
    size_t after = 0;
    for (size_t end = lines->count; after < end;) {
        size_t middle = (after + end) / 2;
        if (lines->places[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after || lines->places[after - 1].address >> 32 != section)
        return;
    const struct cg_line_row *rows = lines->table.rows.items, *own = &rows[lines->places[after - 1].row], *row = own;
    while (!is_users_line(row, unit) && row->caller)
        row = &rows[row->caller - 1];
    if (!is_users_line(row, unit))
        row = own;
    site->file = row->file;
    site->line = row->line;
}
