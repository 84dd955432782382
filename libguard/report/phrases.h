/* The phrases that text reports are made of. Each cg_add function appends one to `text`. */
#pragma once

#include "libguard/report/details.h"
#include "libguard/support/text.h"

#define CG_PREFIX "cudaguard: "

struct cg_style {
    bool color;
    bool whole;         /* show every frame, and names of any length */
    long rank;          /* the process's MPI rank, or -1 */
    const char *folder; /* paths below it are shown relative to it; may be NULL */
};

/* A colour or weight of terminal text. */
enum cg_ink { CG_INK_PLAIN, CG_INK_BOLD, CG_INK_FAINT, CG_INK_ERROR, CG_INK_WARNING, CG_INK_GOOD };

/* Whether text for this descriptor is coloured under color=auto. */
bool cg_terminal_takes_color(int descriptor);
void cg_add_ink(struct cg_text *text, const struct cg_style *style, enum cg_ink ink);
/* Appends CG_PREFIX, and the MPI rank if there is one. */
void cg_add_prefix(struct cg_text *text, const struct cg_style *style);
/* Appends text that came from the program, replacing the characters that could steer a terminal or break the line. */
void cg_add_plain(struct cg_text *text, const char *string);
/* Appends a function's name. A long one loses its parameters, and its deeper template arguments. */
void cg_add_name(struct cg_text *text, const struct cg_style *style, const char *name);
/* Appends a number and its noun, such as "1 byte", "2 bytes" or "2 launches". */
void cg_add_count(struct cg_text *text, uint64_t count, const char *noun);
/* Appends a place such as "saxpy.cu:8". */
void cg_add_line(struct cg_text *text, const struct cg_style *style, const char *file, unsigned line);
/* Appends a frame such as "main (saxpy.cu:14)" or "main (saxpy+0x8d9a)". */
void cg_add_frame(struct cg_text *text, const struct cg_style *style, const struct cg_frame *frame);
/* Appends "<label> <frame>", and a line for each caller in the user's code. An empty stack adds nothing. */
void cg_add_stack(struct cg_text *text, const struct cg_style *style, int indent, const char *label,
                  struct cg_frames stack);
/* Appends a buffer such as "a freed 20-byte buffer 'x'" or "an 8-byte shared array". `space` may be NULL. */
void cg_add_buffer(struct cg_text *text, const struct cg_details_buffer *buffer, const char *space);
