/* The PTX that a cubin carries when it was built with -lineinfo or -G. */
#pragma once

#include "libguard/image/cubin.h"
#include "libguard/instrument/skip_reason.h"

/* The table from machine code to PTX lines, which comes with the text. */
#define CG_PTX_LINES_SECTION ".nv_debug_line_sass"

typedef CG_VECTOR(struct cg_text) cg_texts;

/* One text for each unit, with its source lines put back. The caller frees `units`, whatever the outcome. */
enum cg_skip_reason cg_embedded_ptx(const struct cg_cubin *cubin, cg_texts *units);
void cg_texts_free(cg_texts *texts);
