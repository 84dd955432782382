/* Describes what a mnemonic such as ld.global.v4.f32 means, as far as access checks care. */
#pragma once

#include "libguard/support/access.h"
#include "libguard/support/basics.h"

enum ptx_space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_CLUSTER, /* shared::cluster: the shared memory of any block in the cluster */
    SPACE_PARAM,
};

enum ptx_operation {
    /* Operations whose result depends on their operands alone. Code compares with <, so the order here matters. */
    OP_MOV,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_MAD,
    OP_DIV,
    OP_REM,
    OP_NEG,
    OP_ABS,
    OP_MIN,
    OP_MAX,
    OP_SHL,
    OP_SHR,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_NOT,
    OP_BFE,
    OP_SELP,
    OP_SETP,
    OP_CVT,
    OP_CVTA,
    OP_PURE, /* any other such operation */
    /* Instructions that change no memory. */
    OP_ARITHMETIC, /* arithmetic that the analysis doesn't follow or repeat */
    OP_RCP_SQRT,   /* a reciprocal or a square root */
    OP_MAPA,       /* the address of the same place in another block of the cluster */
    OP_LOAD,
    OP_NO_EFFECT, /* any other such instruction, such as shfl or tex */
    OP_MARKER,    /* no instruction: a brace or a list of branch targets */
    OP_BRANCH,
    OP_INDEXED_BRANCH,
    OP_EXIT,
    /* Instructions that may change memory, or order accesses to it. */
    OP_CALL,
    OP_ALLOCA,
    OP_WGMMA, /* wgmma.mma_async */
    OP_WGMMA_FENCE,
    OP_EFFECT,
    OP_EFFECT_ONLY, /* like OP_EFFECT, but its first operand is an input, as in bar.sync 0 */
    OP_UNKNOWN,
};

/* How to tell how many bytes an instruction touches at one of its addresses. */
enum ptx_measure {
    MEASURE_UNKNOWN,     /* we can't tell, so the access is counted as unchecked */
    MEASURE_NONE,        /* the address is not accessed */
    MEASURE_TYPE,        /* the type's size, times the vector's length */
    MEASURE_BARRIER,     /* an mbarrier object */
    MEASURE_COPY,        /* cp.async's cp-size */
    MEASURE_COPY_SOURCE, /* cp.async's src-size or ignore-src */
    MEASURE_BULK,        /* the third operand */
    MEASURE_FILL,        /* the second operand */
    MEASURE_MATRIX_ROW,  /* 16 bytes, in the lanes that give a row */
    MEASURE_FRAGMENT,    /* a wmma matrix, with its stride */
    MEASURE_TENSOR_MAP,
    MEASURE_RESPONSE, /* 16 bytes from cluster launch control */
    MEASURE_TILE_A,   /* a wgmma operand in shared memory, given by a descriptor rather than an address */
    MEASURE_TILE_B,
    MEASURE_TEXTURE, /* a fetch, given by a texture's handle rather than an address */
};

#define PTX_MAX_ADDRESSES 3

struct ptx_address_rule {
    enum cg_access access;
    enum ptx_measure measure;
};

enum ptx_modifier {
    MOD_WIDE = 1 << 0,
    MOD_VARIANT = 1 << 1, /* .hi, .sat, .cc and the like: not the plain operation, modulo the type's size */
    MOD_CARRY = 1 << 2,
    MOD_ORDERED = 1 << 3, /* .volatile, .relaxed, .acquire */
    MOD_TO = 1 << 4,
    MOD_CAS = 1 << 5,
    MOD_ROUNDED = 1 << 6, /* an explicit rounding mode, which keeps ptxas from fusing */
    MOD_COLUMNS = 1 << 7,
    MOD_MATRIX_A = 1 << 8,
    MOD_MATRIX_B = 1 << 9,
    MOD_PARTIAL = 1 << 10, /* a bulk copy that leaves some of its bytes alone */
    MOD_CACHE_HINT = 1 << 11,
    MOD_FLUSH = 1 << 12,
    MOD_SPARSE = 1 << 13,
};

enum ptx_comparison { COMPARE_NONE, COMPARE_EQ, COMPARE_NE, COMPARE_LT, COMPARE_GE, COMPARE_GT, COMPARE_LE };

struct ptx_type {
    uint8_t bits; /* 1 for a predicate, 0 for no type */
    bool is_signed, is_float;
};

struct ptx_opcode {
    const char *mnemonic;
    enum ptx_operation operation;
    const struct ptx_address_rule *addresses; /* a rule for each operand in brackets, in order */
    unsigned modifiers;
    enum ptx_comparison comparison;
    struct ptx_type type, source_type; /* the first and the last type that the mnemonic names */
    enum ptx_space spaces[2];
    unsigned vector;  /* the N of .vN or .xN, else 1 */
    unsigned m, n, k; /* a matrix shape, as in .m16n8k8 */
};

/* `mnemonic` must outlive the result. */
struct ptx_opcode ptx_decode_opcode(const char *mnemonic);
/* These take a modifier or directive without its dot. */
struct ptx_type ptx_decode_type(const char *word, size_t length);
enum ptx_space ptx_decode_space(const char *word, size_t length);
const char *ptx_space_name(enum ptx_space space);

/* Shared, local and constant memory are "windows": small spaces whose addresses are 32-bit offsets. */
static inline bool ptx_is_window(enum ptx_space space)
{
    return space != SPACE_GENERIC && space != SPACE_GLOBAL;
}
