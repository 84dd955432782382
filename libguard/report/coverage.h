/* The totals of a run, and how much of it was checked. */
#pragma once

#include "libguard/report/phrases.h"
#include "libguard/report/totals.h"

#define CG_SUDDEN_END "The process ended suddenly, so errors in its last kernels may have been missed."

/* "1 error. 1 of 1 launches had access checks; 3 buffers were guarded.", with the prefix and the line's end. */
void cg_add_totals(struct cg_text *text, const struct cg_style *style, const struct cg_totals *totals,
                   const struct cg_coverage *coverage);
/* Lines on what went unchecked, and why. */
void cg_add_coverage_gaps(struct cg_text *text, const struct cg_style *style, const struct cg_coverage *coverage);
/* Appends members to an open JSON object. */
void cg_coverage_json(struct cg_text *json, const struct cg_coverage *coverage);
/* The launches that kernel_name and kernel_name_exclude didn't leave out. */
uint64_t cg_coverage_selected(const struct cg_coverage *coverage);
/* The launches that require=access objects to. */
uint64_t cg_coverage_shortfall(const struct cg_coverage *coverage);
