#include "libguard/ptx/checks/unwritten.h"

#include <string.h>

/* The text of unwritten.ptx, which CMakeLists.txt compiles in. */
extern const char ptx_unwritten_source[];

/* As with the exact check, there is a copy of the functions for each way of calling them. */
static const char *const suffixes[CALLING_INLINE] = {[CALLING_JOINT] = "", [CALLING_ABI] = "_abi"};

struct ptx_term ptx_call_confirm(struct ptx_checks *checks, struct ptx_term address, struct ptx_root root,
                                 struct ptx_term load)
{
    struct ptx_term ticket = ptx_temporary(&checks->code, 32);
    checks->exact_check->copies[checks->calling].tests_values = true;
    ptx_emit(&checks->code, "call (%s), __cudaguard_confirm_%u%s, (%s, %s, %s, %s);", ticket.text,
             checks->function->job->settings->unit, suffixes[checks->calling], address.text, root.address.text,
             root.extent.text, load.text);
    return ticket;
}

void ptx_call_report(struct ptx_checks *checks, struct ptx_term mark, struct ptx_term type)
{
    checks->exact_check->copies[checks->calling].tests_values = true;
    ptx_emit(&checks->code, "call __cudaguard_report_%u%s, (%s, %s);", checks->function->job->settings->unit,
             suffixes[checks->calling], mark.text, type.text);
}

void ptx_define_unwritten(const struct ptx_exact_check *exact_check, struct cg_text *output)
{
    static const char *const names[] = {"confirm", "report"};
    const char *starts[] = {strstr(ptx_unwritten_source, "// Confirm"), strstr(ptx_unwritten_source, "// Report"),
                            strchr(ptx_unwritten_source, '\0')};
    unsigned unit = exact_check->job->settings->unit;
    if (exact_check->copies[CALLING_JOINT].tests_values || exact_check->copies[CALLING_ABI].tests_values)
        ptx_expand_source(exact_check, ptx_unwritten_source, starts[0], output);
    for (enum ptx_calling calling = 0; calling < CALLING_INLINE; calling++) {
        for (size_t i = 0; exact_check->copies[calling].tests_values && i < CG_COUNT(names); i++) {
            cg_text_printf(output, "\n.func %s__cudaguard_%s_%u%s", i ? "" : "(.param .b32 cg_ticket) ", names[i], unit,
                           suffixes[calling]);
            ptx_expand_source(exact_check, starts[i], starts[i + 1], output);
            /* Taking a function's address makes ptxas call it by the ABI. */
            if (calling == CALLING_ABI)
                cg_text_printf(output,
                               ".global .align 16 .u64 __cudaguard_%s_%u_address[2] = {__cudaguard_%s_%u_abi, 0};\n",
                               names[i], unit, names[i], unit);
        }
    }
}
