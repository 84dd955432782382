#include "libguard/report/phrases.h"

#include "libguard/report/short_name.h"
#include "libguard/support/paths.h"
#include "libguard/support/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_NAME = 140, MAX_FRAMES = 6 };

bool cg_terminal_takes_color(int descriptor)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(descriptor) && !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void cg_add_ink(struct cg_text *text, const struct cg_style *style, enum cg_ink ink)
{
    static const char *const codes[] = {
        [CG_INK_PLAIN] = "0",    [CG_INK_BOLD] = "1",       [CG_INK_FAINT] = "2",
        [CG_INK_ERROR] = "1;31", [CG_INK_WARNING] = "1;33", [CG_INK_GOOD] = "1;32",
    };
    if (style->color)
        cg_text_printf(text, "\033[%sm", codes[ink]);
}

void cg_add_prefix(struct cg_text *text, const struct cg_style *style)
{
    cg_text_add(text, CG_PREFIX);
    if (style->rank >= 0)
        cg_text_printf(text, "[rank %ld] ", style->rank);
}

static void add_plain_part(struct cg_text *text, const char *string, size_t part)
{
    for (size_t at = 0; at < part && string[at];) {
        const unsigned char *bytes = (const unsigned char *)string + at;
        size_t length = cg_utf8_length(string + at);
        bool control = bytes[0] < ' ' || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0);
        if (length && !control)
            cg_text_append(text, string + at, length);
        else
            cg_text_add(text, bytes[0] == '\t' || bytes[0] == '\n' ? " " : "?");
        at += length ? length : 1;
    }
}

void cg_add_plain(struct cg_text *text, const char *string)
{
    add_plain_part(text, string, SIZE_MAX);
}

void cg_add_name(struct cg_text *text, const struct cg_style *style, const char *name)
{
    if (style->whole || strlen(name) <= LONGEST_NAME) {
        cg_add_plain(text, name);
        return;
    }
    struct cg_text shortened = {0};
    cg_add_short_name(&shortened, name, LONGEST_NAME);
    add_plain_part(text, cg_text_string(&shortened), LONGEST_NAME);
    cg_text_add(text, shortened.length > LONGEST_NAME ? "..." : "");
    text->failed |= shortened.failed;
    cg_text_free(&shortened);
}

void cg_add_count(struct cg_text *text, uint64_t count, const char *noun)
{
    bool takes_es = strchr("hs", noun[strlen(noun) - 1]);
    cg_text_printf(text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : takes_es ? "es" : "s");
}

void cg_add_line(struct cg_text *text, const struct cg_style *style, const char *file, unsigned line)
{
    cg_add_plain(text, cg_path_below(style->folder, file));
    if (line)
        cg_text_printf(text, ":%u", line);
}

void cg_add_frame(struct cg_text *text, const struct cg_style *style, const struct cg_frame *frame)
{
    if (frame->function) {
        cg_add_name(text, style, frame->function);
        cg_text_add(text, " (");
    }
    if (frame->file) {
        cg_add_line(text, style, frame->file, frame->line);
    } else {
        cg_add_plain(text, frame->module ? cg_path_last_part(frame->module) : "");
        cg_text_printf(text, "%s0x%" PRIx64, frame->module ? "+" : "", frame->offset);
    }
    cg_text_add(text, frame->function ? ")" : "");
}

void cg_add_stack(struct cg_text *text, const struct cg_style *style, int indent, const char *label,
                  struct cg_frames stack)
{
    const struct cg_frame *first = style->whole ? stack.items : cg_user_frame(stack);
    size_t shown = 0, hidden = 0;
    for (size_t i = 0; i < stack.count; i++) {
        const struct cg_frame *frame = &stack.items[i];
        if (!style->whole && frame != first && frame->runtime)
            continue;
        if (!style->whole && shown == MAX_FRAMES) {
            hidden++;
            continue;
        }
        cg_text_printf(text, "%*s%s ", shown ? indent + 4 : indent, "", shown ? "called from" : label);
        cg_add_frame(text, style, frame);
        cg_text_add(text, "\n");
        shown++;
    }
    if (hidden)
        cg_text_printf(text, "%*sand %zu more (verbosity=2 shows them)\n", indent + 4, "", hidden);
}

/* Whether the number is read with a vowel first: eight, eleven or eighteen, of anything. */
static bool starts_with_vowel(uint64_t number)
{
    while (number >= 1000)
        number /= 1000;
    return number == 8 || number == 11 || number == 18 || number / 10 == 8 || number / 100 == 8;
}

void cg_add_buffer(struct cg_text *text, const struct cg_details_buffer *buffer, const char *space)
{
    const char *article = starts_with_vowel(buffer->size) ? "an" : "a";
    cg_text_printf(text, "%s %" PRIu64 "-byte ", buffer->freed ? "a freed" : article, buffer->size);
    bool is_special = space && strcmp(space, "global") != 0;
    cg_add_plain(text, is_special ? space : "");
    cg_text_add(text, !is_special ? "buffer" : strcmp(space, "host") == 0 ? " buffer" : " array");
    if (buffer->name) {
        cg_text_add(text, " '");
        cg_add_plain(text, buffer->name);
        cg_text_add(text, "'");
    }
}
