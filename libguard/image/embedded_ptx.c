/*
 * ptxas keeps the text line for line, with NUL for newline, but blanks comments, .loc and .file lines and the contents
 * of debug sections. Two line tables remain: one from machine code to PTX lines, one from machine code to source
 * lines. Joined on the address, they give the source line of each PTX instruction that became machine code. Since a
 * .loc leaves a blank line, all the lines between two blank ones share one source line.
 */
#include "libguard/image/embedded_ptx.h"

#include "libguard/image/image_limits.h"
#include "libguard/image/line_table.h"
#include "libguard/support/map.h"

#include <string.h>

#define TEXT_SECTION ".nv_debug_ptx_txt" /* in a relocatable unit, a dot and a number follow */
#define INLINED_NAME "$L__cudaguard_inlined"

struct address_row {
    uint64_t address;
    uint32_t row;
};

struct tables {
    struct cg_line_table ptx, source;
    CG_VECTOR(struct address_row) by_address; /* of `source` */
    size_t budget;                            /* bytes of text still allowed */
};

struct restorer {
    const struct tables *tables;
    struct cg_text *out;
    CG_VECTOR(struct cg_bytes) lines;
    uint32_t *rows;           /* for each line, 1 + the index of its source row, or 0 */
    struct cg_map used_files; /* by their number in the text */
    bool has_inlining;
    size_t depth;
    bool mid_statement, in_section;
};

static int compare_addresses(const void *left, const void *right)
{
    const struct address_row *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static bool read_tables(struct tables *tables, const struct cg_elf *elf)
{
    if (!cg_line_table_read(&tables->ptx, elf, CG_PTX_LINES_SECTION) ||
        !cg_line_table_read(&tables->source, elf, ".debug_line"))
        return false;
    for (size_t i = 0; i < tables->source.rows.count; i++) {
        const struct cg_line_row *row = &tables->source.rows.items[i];
        if (row->line && row->file != CG_NO_FILE &&
            !cg_vector_push(&tables->by_address, (struct address_row){row->address, (uint32_t)i}))
            return false;
    }
    if (tables->by_address.count > 0)
        qsort(tables->by_address.items, tables->by_address.count, sizeof(struct address_row), compare_addresses);
    return true;
}

/* Of several rows at one address, the last is the innermost. */
static uint32_t source_row_at(const struct tables *tables, uint64_t address)
{
    size_t low = 0, high = tables->by_address.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tables->by_address.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct address_row *found = low ? &tables->by_address.items[low - 1] : NULL;
    return found && found->address >> 32 == address >> 32 ? found->row + 1 : 0;
}

static void join_tables(struct restorer *restorer, const char *section_name)
{
    const struct cg_line_table *ptx = &restorer->tables->ptx;
    /* The table names the text's section only if there can be several. */
    size_t first = 0, end = ptx->files.count ? 0 : ptx->rows.count;
    for (size_t i = 0; i < ptx->files.count; i++) {
        const struct cg_line_file *file = &ptx->files.items[i];
        if (strcmp(file->name, section_name) == 0) {
            first = file->first_row;
            end = file->end_row;
        }
    }
    for (size_t i = first; i < end; i++) {
        size_t line = (size_t)ptx->rows.items[i].line - 1;
        if (line < restorer->lines.count && !restorer->rows[line])
            restorer->rows[line] = source_row_at(restorer->tables, ptx->rows.items[i].address);
    }
}

static bool split_lines(struct restorer *restorer, struct cg_bytes text)
{
    while (text.size > 0) {
        struct cg_bytes line = cg_bytes_before_nul(text);
        if (!cg_vector_push(&restorer->lines, line))
            return false;
        text = cg_bytes_from(text, line.size + 1);
    }
    restorer->rows = calloc(restorer->lines.count + 1, sizeof *restorer->rows);
    return restorer->rows;
}

/* The source row of the lines from `first` to the next blank one. That of a memory access is trusted most, as the
 * optimiser moves arithmetic between statements. */
static uint32_t row_of_run(const struct restorer *restorer, size_t first)
{
    uint32_t found = 0;
    for (size_t i = first; i < restorer->lines.count && restorer->lines.items[i].size > 0; i++) {
        struct cg_bytes line = restorer->lines.items[i];
        if (restorer->rows[i] && memchr(line.data, '[', line.size) && !cg_bytes_start_with(line, "ld.param"))
            return restorer->rows[i];
        if (!found)
            found = restorer->rows[i];
    }
    return found;
}

/* A .loc may be inlined only at one that came before it, so the outermost goes first. */
static void write_location(struct restorer *restorer, uint32_t row)
{
    const struct cg_line_row *rows = restorer->tables->source.rows.items;
    uint32_t chain[CG_INLINING_LIMIT];
    size_t depth = 0;
    for (; row && rows[row - 1].file != CG_NO_FILE && depth < CG_COUNT(chain); row = rows[row - 1].caller)
        chain[depth++] = row - 1;

    const struct cg_line_row *caller = NULL;
    while (depth > 0) {
        const struct cg_line_row *here = &rows[chain[--depth]];
        cg_text_printf(restorer->out, ".loc %u %u 0", here->file + 1, here->line);
        if (caller)
            cg_text_printf(restorer->out, ", function_name " INLINED_NAME ", inlined_at %u %u 0", caller->file + 1,
                           caller->line);
        cg_text_add(restorer->out, "\n");
        restorer->out->failed |= !cg_map_put(&restorer->used_files, here->file + 1, restorer);
        restorer->has_inlining |= caller != NULL;
        caller = here;
    }
}

/* Follows braces and statements, to know where a .loc may stand. */
static void scan_line(struct restorer *restorer, struct cg_bytes line)
{
    bool quoted = false;
    for (size_t i = 0; i < line.size; i++) {
        uint8_t character = line.data[i];
        quoted ^= character == '"';
        if (quoted || character <= ' ')
            continue;
        if (character == '/' && cg_bytes_number(line, i + 1, 1) == '/')
            return;
        restorer->mid_statement = !strchr(";{}:", character);
        restorer->depth += character == '{';
        if (character == '}' && restorer->depth > 0 && --restorer->depth == 0)
            restorer->in_section = false;
    }
}

/* ptxas refuses a target with "debug" once the debug sections are gone. */
static struct cg_bytes without_debug_target(struct cg_bytes line)
{
    static const char debug[] = ", debug";
    size_t length = strlen(debug);
    if (cg_bytes_start_with(line, ".target") && cg_bytes_start_with(cg_bytes_from(line, line.size - length), debug))
        line.size -= length;
    return line;
}

static void write_lines(struct restorer *restorer)
{
    for (size_t i = 0; i < restorer->lines.count && restorer->out->length <= restorer->tables->budget; i++) {
        struct cg_bytes line = restorer->lines.items[i];
        bool starts_run = i > 0 && restorer->lines.items[i - 1].size == 0;
        restorer->in_section |= restorer->depth == 0 && cg_bytes_start_with(line, ".section");
        if (!restorer->in_section) {
            if (starts_run && restorer->depth > 0 && !restorer->mid_statement)
                write_location(restorer, row_of_run(restorer, i));
            cg_write_bytes(restorer->out, without_debug_target(line));
            cg_text_add(restorer->out, "\n");
        }
        scan_line(restorer, line);
    }
}

/* PTX is ASCII, and its strings can't hold a quote. */
static void write_path(struct cg_text *out, const char *path)
{
    for (; *path; path++) {
        unsigned char character = (unsigned char)*path;
        if (character < ' ' || character > '~' || character == '"')
            cg_text_printf(out, "\\%03o", character);
        else
            cg_text_append(out, path, 1);
    }
}

static void write_files(struct restorer *restorer)
{
    struct cg_text *out = restorer->out;
    size_t cursor = 0;
    for (const struct cg_map_entry *used;
         out->length <= restorer->tables->budget && (used = cg_map_next(&restorer->used_files, &cursor));) {
        const struct cg_line_file *file = &restorer->tables->source.files.items[used->key - 1];
        cg_text_printf(out, ".file %u \"", (unsigned)used->key);
        write_path(out, file->folder);
        cg_text_add(out, *file->folder ? "/" : "");
        write_path(out, file->name);
        cg_text_add(out, "\"\n");
    }
    if (restorer->has_inlining)
        cg_text_add(out, ".section .debug_str\n{\n" INLINED_NAME ":\n.b8 63,0\n}\n");
}

static enum cg_skip_reason restore_unit(struct tables *tables, const struct cg_section *section, struct cg_text *out)
{
    struct restorer restorer = {.tables = tables, .out = out};
    out->failed = !split_lines(&restorer, section->bytes);
    if (!out->failed) {
        join_tables(&restorer, section->name);
        write_lines(&restorer);
        write_files(&restorer);
    }
    cg_vector_free(&restorer.lines);
    free(restorer.rows);
    cg_map_free(&restorer.used_files);
    if (out->length > tables->budget)
        return CG_SKIP_TOO_LARGE;
    tables->budget -= out->length;
    return out->failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
}

enum cg_skip_reason cg_embedded_ptx(const struct cg_cubin *cubin, cg_texts *units)
{
    struct tables tables = {.budget = CG_EXPANDED_LIMIT};
    enum cg_skip_reason reason = CG_SKIP_NONE;
    size_t unread = cubin->elf.bytes.size;
    for (size_t i = 0; i < cubin->elf.section_count && !reason; i++) {
        struct cg_section section = cg_elf_section(&cubin->elf, i);
        if (section.bytes.size == 0 || strncmp(section.name, TEXT_SECTION, strlen(TEXT_SECTION)) != 0)
            continue;
        if (section.bytes.size > unread)
            reason = CG_SKIP_UNREADABLE; /* the sections overlap */
        else if (units->count == CG_UNIT_LIMIT)
            reason = CG_SKIP_TOO_LARGE;
        else if ((units->count == 0 && !read_tables(&tables, &cubin->elf)) ||
                 !cg_vector_push(units, (struct cg_text){0}))
            reason = CG_SKIP_NO_MEMORY;
        else
            reason = restore_unit(&tables, &section, &units->items[units->count - 1]);
        unread -= section.bytes.size;
    }
    cg_line_table_free(&tables.ptx);
    cg_line_table_free(&tables.source);
    cg_vector_free(&tables.by_address);
    return reason || units->count > 0 ? reason : CG_SKIP_NO_PTX;
}

void cg_texts_free(cg_texts *texts)
{
    CG_VECTOR_EACH (text, texts)
        cg_text_free(text);
    cg_vector_free(texts);
}
