#include "libguard/ptx/checks/fills.h"
#include "kernels/checks_abi.h"

#include <string.h>

#define WORD ((int64_t)sizeof(uint32_t))

/* Where a thread starts in an array, and how far it steps, in bytes. */
struct share {
    struct ptx_term first, step;
};

/* Our stores have no order with a bulk copy's, or with those of another block in the cluster. */
static bool others_may_write_shared(struct ptx_module *module)
{
    static const char *const signs[] = {".bulk", "::cluster", "mapa.", "barrier.cluster"};
    for (size_t i = 0; !module->is_searched_for_writers && i < CG_COUNT(signs); i++)
        module->has_other_writers |= memmem(module->job->text, module->job->length, signs[i], strlen(signs[i])) != NULL;
    module->is_searched_for_writers = true;
    return module->has_other_writers;
}

static struct share share_in_block(struct ptx_code *code)
{
    static const char *const axes[][2] = {{"%tid.x", "%ntid.x"}, {"%tid.y", "%ntid.y"}, {"%tid.z", "%ntid.z"}};
    struct share share = {ptx_constant(0, 32), ptx_constant(WORD, 32)};
    for (size_t i = 0; i < CG_COUNT(axes); i++) {
        share.first = ptx_add(code, share.first, ptx_multiply(code, share.step, ptx_copy(code, axes[i][0], 32)));
        share.step = ptx_multiply(code, share.step, ptx_copy(code, axes[i][1], 32));
    }
    return share;
}

/* Fills the whole, aligned words of an array. */
static void fill(struct ptx_code *code, uint32_t id, struct share share)
{
    const struct ptx_declaration *array = ptx_symbol(code->function, id);
    struct ptx_term start = ptx_temporary(code, 32), at = ptx_temporary(code, 32), mask = ptx_constant(-WORD, 32);
    struct ptx_term size = array->sizing == SIZE_DYNAMIC_SHARED ? ptx_copy(code, "%dynamic_smem_size", 32)
                                                                : ptx_constant((int64_t)array->size, 32);
    ptx_emit(code, "mov.u32 %s, %s;", start.text, ptx_symbol_name(code->function, id));
    struct ptx_term end = ptx_binary(code, "and.b", ptx_add(code, start, size), mask);
    ptx_assign(code, at,
               ptx_add(code, ptx_binary(code, "and.b", ptx_offset(code, start, WORD - 1), mask), share.first));
    uint32_t again = ptx_new_label(code), done = ptx_new_label(code);
    ptx_branch_if(code, ptx_compare(code, "lt", 'u', at, end, ptx_no_term), false, done);
    ptx_place_label(code, again);
    ptx_emit(code, ".pragma \"nounroll\";");
    ptx_mark_hot(code, 0);
    ptx_emit(code, "st.%s.b32 [%s], %u;", ptx_space_name(array->space), at.text, CG_UNWRITTEN);
    ptx_assign(code, at, ptx_add(code, at, share.step));
    ptx_branch_if(code, ptx_compare(code, "lt", 'u', at, end, ptx_no_term), true, again);
    ptx_place_label(code, done);
    ptx_mark_hot(code, 0);
}

/* Only the arrays that the function names are listed, since naming any other would add to its memory. */
static ptx_indices arrays_in(const struct ptx_function *function, enum ptx_space space)
{
    ptx_indices arrays = {0};
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        for (uint32_t k = 0;
             function->blocks.items[instruction->block].order != PTX_NONE && k < instruction->operand_count; k++) {
            uint32_t id = instruction->operands[k].id;
            const struct ptx_declaration *array =
                instruction->operands[k].kind == OPERAND_SYMBOL ? ptx_symbol(function, id) : NULL;
            bool is_new =
                array && array->space == space && (ptx_has_static_size(array) || array->sizing == SIZE_DYNAMIC_SHARED);
            for (uint32_t n = 0; is_new && n < arrays.count; n++, ptx_spend(function->job, 1))
                is_new = arrays.items[n] != id && (array->sizing != SIZE_DYNAMIC_SHARED ||
                                                   ptx_symbol(function, arrays.items[n])->sizing != array->sizing);
            if (is_new)
                ptx_push(function->arena, &arrays, id);
        }
    }
    return arrays;
}

void ptx_fill_arrays(struct ptx_checks *checks, unsigned tested_spaces)
{
    const struct ptx_function *function = checks->function;
    struct ptx_code *code = &checks->code;
    const struct ptx_instruction *first = &function->instructions.items[1];
    if (function->definition->has_call || tested_spaces & 1U << SPACE_GENERIC)
        tested_spaces = ~0U;
    ptx_indices local = {0}, shared = {0};
    if (tested_spaces & 1U << SPACE_LOCAL)
        local = arrays_in(function, SPACE_LOCAL);
    if (tested_spaces & 1U << SPACE_SHARED && function->definition->is_kernel &&
        !others_may_write_shared(function->module))
        shared = arrays_in(function, SPACE_SHARED);
    /* Code goes after an instruction's labels, so there a branch back to the start would fill the arrays again. */
    if (first->is_branch_target || (!local.count && !shared.count))
        return;
    ptx_insert_at(code, ptx_before(function, 1), PHASE_FILL);
    for (uint32_t i = 0; i < local.count; i++)
        fill(code, local.items[i], (struct share){ptx_constant(0, 32), ptx_constant(WORD, 32)});
    if (!shared.count)
        return;
    struct share share = share_in_block(code);
    for (uint32_t i = 0; i < shared.count; i++)
        fill(code, shared.items[i], share);
    ptx_emit(code, "bar.sync 0;");
}
