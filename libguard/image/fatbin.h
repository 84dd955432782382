/* Fat binaries: the same code as PTX and as cubins, for several architectures. */
#pragma once

#include "libguard/image/target.h"
#include "libguard/instrument/skip_reason.h"

enum cg_entry_kind { CG_ENTRY_NONE = 0, CG_ENTRY_PTX = 1, CG_ENTRY_CUBIN = 2, CG_ENTRY_LTO_IR = 8 };
enum cg_compression { CG_COMPRESSION_NONE, CG_COMPRESSION_LZ4, CG_COMPRESSION_ZSTD };

struct cg_fatbin_entry {
    enum cg_entry_kind kind;
    struct cg_target target;
    enum cg_compression compression;
    struct cg_bytes payload;
    uint64_t expanded_size;
    struct cg_bytes options; /* for ptxas, on PTX */
};

/* The fat binary that `bytes` starts with, or no bytes. */
struct cg_bytes cg_fatbin_at(struct cg_bytes bytes);

/* Reads the entries of a fat binary. When cg_fatbin_next gives false, the reader has `failed` if they are damaged. */
struct cg_reader cg_fatbin_entries(struct cg_bytes fatbin);
bool cg_fatbin_next(struct cg_reader *entries, struct cg_fatbin_entry *entry);

/* `expanded` is the payload itself, or a new block that is also put in `*owned` for the caller to free. */
enum cg_skip_reason cg_entry_expand(const struct cg_fatbin_entry *entry, struct cg_bytes *expanded, void **owned);

/* Appends a fat binary of entries that aren't compressed. */
void cg_fatbin_write(struct cg_text *out, const struct cg_fatbin_entry *entries, size_t count);
