#include "libguard/image/choice.h"

#include "libguard/image/cubin.h"

/* The newest architecture wins, then the most specific variant. */
static uint64_t rank_of(const struct cg_fatbin_entry *entry)
{
    unsigned variant = entry->target.variant == 'a' ? 2 : entry->target.variant == 'f';
    return entry->kind == CG_ENTRY_NONE ? 0 : 1 + 3 * (uint64_t)entry->target.arch + variant;
}

struct best {
    struct cg_fatbin_entry entry;
    bool tied;
};

static void consider(struct best *best, const struct cg_fatbin_entry *entry)
{
    if (rank_of(entry) > rank_of(&best->entry))
        *best = (struct best){*entry, false};
    else if (rank_of(entry) == rank_of(&best->entry))
        best->tied = true;
}

static enum cg_skip_reason choose_in_fatbin(struct cg_bytes fatbin, const struct cg_gpu *gpu, struct cg_choice *choice)
{
    struct best cubin = {0}, ptx = {0};
    struct cg_reader entries = cg_fatbin_entries(fatbin);
    for (struct cg_fatbin_entry entry; cg_fatbin_next(&entries, &entry);) {
        if (entry.kind == CG_ENTRY_CUBIN && !gpu->ignores_cubins && cg_machine_code_runs_on(entry.target, gpu->arch))
            consider(&cubin, &entry);
        else if (entry.kind == CG_ENTRY_PTX && cg_ptx_runs_on(entry.target, gpu->arch))
            consider(&ptx, &entry);
        else if (entry.kind == CG_ENTRY_LTO_IR)
            choice->has_lto_ir = true;
    }
    choice->cubin = cubin.entry;
    choice->ptx = ptx.entry;
    /* With two for one target, there is no telling which the driver takes. */
    bool tied = cubin.entry.kind ? cubin.tied : ptx.tied;
    return entries.failed || tied ? CG_SKIP_UNREADABLE : CG_SKIP_NONE;
}

enum cg_skip_reason cg_choose(struct cg_bytes code, const struct cg_gpu *gpu, struct cg_choice *choice)
{
    *choice = (struct cg_choice){0};
    struct cg_bytes fatbin = cg_fatbin_at(code);
    if (fatbin.data)
        return choose_in_fatbin(fatbin, gpu, choice);

    struct cg_fatbin_entry only = {.payload = code, .expanded_size = code.size};
    struct cg_cubin cubin;
    if (cg_cubin_open(&cubin, code)) {
        only.kind = CG_ENTRY_CUBIN;
        only.target.arch = cubin.arch;
        if (cg_machine_code_runs_on(only.target, gpu->arch))
            choice->cubin = only;
        return CG_SKIP_NONE;
    }
    only.kind = CG_ENTRY_PTX;
    only.target = cg_ptx_target(code);
    if (only.target.arch == 0)
        return CG_SKIP_UNREADABLE;
    if (cg_ptx_runs_on(only.target, gpu->arch))
        choice->ptx = only;
    return CG_SKIP_NONE;
}

struct cg_fatbin_entry cg_find_ptx(struct cg_bytes code, struct cg_target target)
{
    struct best ptx = {0};
    struct cg_reader entries = cg_fatbin_entries(cg_fatbin_at(code));
    for (struct cg_fatbin_entry entry; cg_fatbin_next(&entries, &entry);)
        if (entry.kind == CG_ENTRY_PTX && entry.target.arch == target.arch && entry.target.variant == target.variant)
            consider(&ptx, &entry);
    return ptx.tied ? (struct cg_fatbin_entry){0} : ptx.entry;
}
