/* Cubins: ELF files of machine code for one architecture. */
#pragma once

#include "libguard/image/elf_file.h"
#include "libguard/image/ptxas_options.h"
#include "libguard/support/vector.h"

#define CG_FIRST_ABI_WITH_NOTES 8 /* the architecture moved in e_flags, and the source's moved to a note */
#define CG_SYMBOL_IS_MANAGED 0x04 /* these two are in st_other */
#define CG_SYMBOL_IS_KERNEL 0x10
#define CG_TEXT_SYMBOL_MASK 0xffffffU /* of a code section's sh_info; the rest is its register count, or 0 */
#define CG_TEXT_REGISTERS_SHIFT 24
#define CG_SHT_ATTRIBUTES SHT_LOPROC
#define CG_SHT_CALL_GRAPH (SHT_LOPROC + 1) /* pairs of symbols, in parts that each start with a pair of a zero */

struct cg_cubin {
    struct cg_elf elf;
    unsigned arch;
    unsigned source_arch; /* of the PTX that it was assembled from; 0 if it doesn't say */
};

bool cg_cubin_open(struct cg_cubin *cubin, struct cg_bytes bytes);
bool cg_cubin_defines(const struct cg_cubin *cubin, const char *name);
/* Adds the options that ptxas was given, as far as the cubin records them. A linked one has a set for each unit:
 * `nth` counts those with line tables. */
void cg_cubin_options(const struct cg_cubin *cubin, size_t nth, struct cg_ptxas_options *options);

enum cg_name_kind { CG_NAME_KERNEL, CG_NAME_FUNCTION, CG_NAME_VARIABLE };

/* A function, or a variable that the host can look up. */
struct cg_cubin_name {
    const char *name; /* in the cubin's bytes */
    enum cg_name_kind kind;
    uint32_t frame_size;
    uint32_t stack_size; /* of a kernel with all that it calls, as far as the tools could tell */
    unsigned registers;
    unsigned declared_threads; /* the most in a block, by __launch_bounds__ or the like; 0 if not declared */
    uint64_t shared_size;
};

/* Sorted by name. */
typedef CG_VECTOR(struct cg_cubin_name) cg_cubin_names;

/* Empty if `bytes` isn't a cubin. False when out of memory. */
bool cg_cubin_read_names(struct cg_bytes bytes, cg_cubin_names *names);
struct cg_cubin_name *cg_cubin_find_name(const cg_cubin_names *names, const char *name);

/* The largest block that a kernel can be launched with. */
unsigned cg_max_threads(const struct cg_cubin_name *kernel);
/* The most registers that leave room for a block of this size. */
unsigned cg_max_registers(unsigned threads);
