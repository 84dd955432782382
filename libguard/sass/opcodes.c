#include "libguard/sass/opcodes.h"

#define UNIFORM_VERSION 0x080U

#define OUT TRAIT_OUT
#define OUTS (TRAIT_OUT | TRAIT_SECOND_OUT)
#define IN TRAIT_IN
#define INS (TRAIT_IN | TRAIT_SECOND_IN | TRAIT_THIRD_IN)
#define NO_FORM TRAIT_NO_FORM
#define TO_UNIFORM (TRAIT_UNIFORM_D | TRAIT_NO_FORM)
#define ANY_UNIFORM (TRAIT_ANY_UNIFORM | TRAIT_NO_FORM)
#define AT_MOST TRAIT_AT_MOST
#define QUEUED TRAIT_QUEUED
#define SLOW TRAIT_SLOW
#define MMA (TRAIT_SLOW | TRAIT_AT_MOST | TRAIT_NO_FORM)
#define UNCHECKED (TRAIT_UNCHECKED | TRAIT_ANY_UNIFORM | TRAIT_NO_FORM)

/* By SASS_OPERATION. The columns are the role, the registers in d, a, b and c, and the traits. */
static const struct sass_opcode opcodes[512] = {
    [0x002] = {ROLE_MOVE, 1, 0, 1, 0, 0},                                       /* MOV */
    [0x003] = {ROLE_READ_PREDICATES, 1, 1, 1, 0, 0},                            /* P2R */
    [0x004] = {ROLE_WRITE_PREDICATES, 0, 1, 1, 0, 0},                           /* R2P */
    [0x005] = {ROLE_READ_CLOCK, 2, 0, 0, 0, SLOW},                              /* CS2R */
    [0x006] = {ROLE_OTHER, 1, 0, 0, 0, OUT | IN | SLOW},                        /* VOTE */
    [0x007] = {ROLE_SELECT, 1, 1, 1, 0, IN},                                    /* SEL */
    [0x008] = {ROLE_SELECT, 1, 1, 1, 0, IN},                                    /* FSEL */
    [0x009] = {ROLE_OTHER, 1, 1, 1, 0, IN},                                     /* FMNMX */
    [0x00a] = {ROLE_OTHER, 1, 1, 1, 0, IN},                                     /* FSET */
    [0x00b] = {ROLE_OTHER, 0, 1, 1, 0, OUTS | IN},                              /* FSETP */
    [0x00c] = {ROLE_OTHER, 0, 1, 1, 0, OUTS | IN | TRAIT_THIRD_IN},             /* ISETP */
    [0x00f] = {ROLE_OTHER, 1, 1, 1, 1, IN},                                     /* VIMNMX3 */
    [0x010] = {ROLE_ADD, 1, 1, 1, 1, OUTS | IN | TRAIT_SECOND_IN},              /* IADD3 */
    [0x011] = {ROLE_SHIFT_ADD, 1, 1, 1, 1, OUT | IN},                           /* LEA */
    [0x012] = {ROLE_LOGIC, 1, 1, 1, 1, OUT | IN},                               /* LOP3 */
    [0x013] = {ROLE_OTHER, 1, 0, 1, 0, 0},                                      /* IABS */
    [0x014] = {ROLE_OTHER, 1, 1, 1, 1, OUT},                                    /* VABSDIFF */
    [0x015] = {ROLE_OTHER, 1, 1, 1, 1, OUT},                                    /* VABSDIFF4 */
    [0x016] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* PRMT */
    [0x017] = {ROLE_OTHER, 1, 1, 1, 0, IN},                                     /* IMNMX */
    [0x019] = {ROLE_SHIFT, 1, 1, 1, 1, 0},                                      /* SHF */
    [0x01a] = {ROLE_OTHER, 1, 1, 1, 0, 0},                                      /* SGXT */
    [0x01b] = {ROLE_OTHER, 1, 1, 1, 0, 0},                                      /* BMSK */
    [0x01c] = {ROLE_OTHER, 0, 0, 0, 0, OUTS | INS},                             /* PLOP3 */
    [0x020] = {ROLE_OTHER, 1, 1, 1, 0, 0},                                      /* FMUL */
    [0x021] = {ROLE_OTHER, 1, 1, 1, 0, 0},                                      /* FADD */
    [0x023] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* FFMA */
    [0x024] = {ROLE_MULTIPLY_ADD, 1, 1, 1, 1, IN},                              /* IMAD */
    [0x025] = {ROLE_MULTIPLY_ADD, 2, 1, 1, 2, OUT | IN},                        /* IMAD.WIDE */
    [0x026] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* IDP */
    [0x027] = {ROLE_MULTIPLY_ADD, 1, 1, 1, 2, OUT | IN},                        /* IMAD.HI */
    [0x028] = {ROLE_OTHER, 2, 2, 2, 0, SLOW},                                   /* DMUL */
    [0x029] = {ROLE_OTHER, 2, 2, 2, 2, SLOW},                                   /* DADD */
    [0x02a] = {ROLE_OTHER, 0, 2, 2, 0, OUTS | IN | SLOW},                       /* DSETP */
    [0x02b] = {ROLE_OTHER, 2, 2, 2, 2, SLOW},                                   /* DFMA */
    [0x02d] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* PREEXIT */
    [0x02e] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* ACQBULK */
    [0x02f] = {ROLE_OTHER, 1, 0, 0, 0, OUT | IN | TO_UNIFORM | SLOW},           /* ELECT */
    [0x030] = {ROLE_OTHER, 1, 1, 1, 0, SLOW},                                   /* HADD2 */
    [0x031] = {ROLE_OTHER, 1, 1, 1, 1, IN | SLOW},                              /* HFMA2 */
    [0x032] = {ROLE_OTHER, 1, 1, 1, 0, SLOW},                                   /* HMUL2 */
    [0x033] = {ROLE_OTHER, 1, 1, 1, 0, IN | SLOW},                              /* HSET2 */
    [0x034] = {ROLE_OTHER, 0, 1, 1, 0, OUTS | IN | SLOW},                       /* HSETP2 */
    [0x035] = {ROLE_OTHER, 1, 1, 1, 1, IN | SLOW},                              /* HFMA2.MMA */
    [0x036] = {ROLE_ADD, 1, 1, 1, 0, 0},                                        /* VIADD */
    [0x037] = {ROLE_OTHER, 4, 4, 4, 4, MMA},                                    /* IMMA */
    [0x039] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* I2IP */
    [0x03a] = {ROLE_OTHER, 1, 1, 0, 0, QUEUED},                                 /* MOVM */
    [0x03b] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* LDSM */
    [0x03c] = {ROLE_OTHER, 4, 4, 4, 4, MMA},                                    /* HMMA */
    [0x03e] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* F2FP */
    [0x03f] = {ROLE_OTHER, 8, 16, 8, 8, MMA},                                   /* DMMA */
    [0x040] = {ROLE_OTHER, 1, 1, 1, 0, IN | SLOW},                              /* HMNMX2 */
    [0x043] = {ROLE_OTHER, 1, 1, 1, 1, 0},                                      /* F2IP */
    [0x044] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* STSM */
    [0x045] = {ROLE_OTHER, 1, 0, 1, 0, 0},                                      /* I2FP */
    [0x046] = {ROLE_OTHER, 1, 1, 1, 1, IN},                                     /* VIADDMNMX */
    [0x048] = {ROLE_OTHER, 1, 1, 1, 0, OUTS | IN},                              /* VIMNMX */
    [0x086] = {ROLE_OTHER, 1, 0, 0, 0, IN | TO_UNIFORM},                        /* VOTEU */
    [0x0b9] = {ROLE_LOAD_CONSTANT, 0, 0, 0, 0, 0},                              /* ULDC */
    [0x0bb] = {ROLE_LOAD_CONSTANT, 0, 0, 0, 0, 0},                              /* ULDC, with an index */
    [0x0bd] = {ROLE_OTHER, 1, 0, 0, 0, TRAIT_UNIFORM_D | ANY_UNIFORM},          /* UFLO */
    [0x0be] = {ROLE_OTHER, 1, 0, 0, 0, TRAIT_UNIFORM_D | ANY_UNIFORM},          /* UBREV */
    [0x0bf] = {ROLE_OTHER, 1, 0, 0, 0, TRAIT_UNIFORM_D | ANY_UNIFORM},          /* UPOPC */
    [0x0ca] = {ROLE_MOVE, 1, 1, 0, 0, OUT | TO_UNIFORM | SLOW},                 /* R2UR */
    [0x100] = {ROLE_OTHER, 1, 0, 1, 0, OUT | QUEUED},                           /* FLO */
    [0x101] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* BREV */
    [0x102] = {ROLE_OTHER, 0, 1, 1, 0, OUT | QUEUED},                           /* FCHK */
    [0x104] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* F2F */
    [0x105] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* F2I */
    [0x106] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* I2F */
    [0x107] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* FRND */
    [0x108] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* MUFU */
    [0x109] = {ROLE_OTHER, 1, 0, 1, 0, QUEUED},                                 /* POPC */
    [0x110] = {ROLE_OTHER, 2, 0, 2, 0, QUEUED | TRAIT_CONVERTS},                /* F2F, with a double */
    [0x111] = {ROLE_OTHER, 2, 0, 2, 0, QUEUED | TRAIT_CONVERTS},                /* F2I, with 64 bits */
    [0x112] = {ROLE_OTHER, 2, 0, 2, 0, QUEUED | TRAIT_CONVERTS},                /* I2F, with 64 bits */
    [0x113] = {ROLE_OTHER, 2, 0, 2, 0, QUEUED},                                 /* FRND.F64 */
    [0x118] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* NOP */
    [0x119] = {ROLE_OTHER, 1, 0, 0, 0, QUEUED},                                 /* S2R */
    [0x11a] = {ROLE_COUNTED_BOARD, 0, 0, 0, 0, 0},                              /* DEPBAR */
    [0x11b] = {ROLE_COLLECTIVE_END, 0, 0, 0, 0, 0},                             /* ENDCOLLECTIVE */
    [0x11c] = {ROLE_OTHER, 1, 0, 0, 0, OUT | QUEUED},                           /* B2R */
    [0x11d] = {ROLE_OTHER, 0, 0, 1, 0, IN | NO_FORM},                           /* BAR */
    [0x141] = {ROLE_OTHER, 0, 0, 0, 0, IN},                                     /* BSYNC */
    [0x142] = {ROLE_OTHER, 0, 0, 0, 0, IN},                                     /* BREAK */
    [0x143] = {ROLE_EXTERNAL_CALL, 0, 2, 0, 0, IN | ANY_UNIFORM},               /* CALL.ABS */
    [0x144] = {ROLE_CALL, 0, 2, 0, 0, IN | ANY_UNIFORM},                        /* CALL.REL */
    [0x145] = {ROLE_OTHER, 0, 0, 0, 0, IN},                                     /* BSSY */
    [0x146] = {ROLE_OTHER, 0, 0, 0, 0, IN},                                     /* YIELD */
    [0x147] = {ROLE_BRANCH, 0, 0, 0, 0, IN | ANY_UNIFORM},                      /* BRA */
    [0x148] = {ROLE_COLLECTIVE_START, 0, 1, 1, 0, IN | NO_FORM},                /* WARPSYNC */
    [0x149] = {ROLE_INDIRECT_BRANCH, 0, 2, 0, 0, IN},                           /* BRX */
    [0x14d] = {ROLE_EXIT, 0, 0, 0, 0, IN},                                      /* EXIT */
    [0x14e] = {ROLE_OTHER, 2, 0, 0, 0, SLOW},                                   /* LEPC */
    [0x150] = {ROLE_RETURN, 0, 2, 0, 0, IN | ANY_UNIFORM},                      /* RET */
    [0x155] = {ROLE_OTHER, 1, 0, 0, 0, QUEUED | AT_MOST},                       /* BMOV, to a register */
    [0x156] = {ROLE_OTHER, 0, 0, 1, 0, QUEUED},                                 /* BMOV, to a barrier */
    [0x158] = {ROLE_INDIRECT_BRANCH, 0, 0, 0, 0, IN | ANY_UNIFORM},             /* BRXU */
    [0x15c] = {ROLE_TRAP, 0, 0, 0, 0, 0},                                       /* BPT */
    [0x15d] = {ROLE_OTHER, 0, 0, 1, 0, IN},                                     /* NANOSLEEP */
    [0x180] = {ROLE_ACCESS, 0, 0, 0, 0, QUEUED},                                /* LD */
    [0x181] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* LDG */
    [0x182] = {ROLE_LOAD_CONSTANT, 0, 0, 0, 0, 0},                              /* LDC */
    [0x183] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* LDL */
    [0x184] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* LDS */
    [0x185] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* ST */
    [0x186] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* STG */
    [0x187] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* STL */
    [0x188] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* STS */
    [0x189] = {ROLE_OTHER, 1, 1, 1, 1, OUT | QUEUED | NO_FORM},                 /* SHFL */
    [0x18a] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOM */
    [0x18b] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOM.CAS */
    [0x18c] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* ATOMS */
    [0x18d] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* ATOMS.CAS */
    [0x18e] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* RED */
    [0x18f] = {ROLE_OTHER, 0, 2, 0, 0, QUEUED | ANY_UNIFORM},                   /* CCTL */
    [0x192] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* MEMBAR */
    [0x1a1] = {ROLE_OTHER, 1, 2, 0, 0, OUT | QUEUED},                           /* MATCH */
    [0x1a2] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOM, on floats */
    [0x1a3] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOMG, on floats */
    [0x1a5] = {ROLE_OTHER, 4, 2, 0, 0, QUEUED | AT_MOST | UNCHECKED},           /* LDGMC */
    [0x1a6] = {ROLE_ACCESS, 0, 0, 0, 0, 0},                                     /* RED, on floats */
    [0x1a7] = {ROLE_OTHER, 2, 1, 2, 0, OUT | QUEUED | AT_MOST | UNCHECKED},     /* SYNCS */
    [0x1a8] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOMG */
    [0x1a9] = {ROLE_ACCESS, 0, 0, 0, 0, OUT},                                   /* ATOMG.CAS */
    [0x1aa] = {ROLE_OTHER, 1, 2, 0, 0, OUT | QUEUED | ANY_UNIFORM},             /* QSPC */
    [0x1ab] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* ERRBAR */
    [0x1ae] = {ROLE_ACCESS, 0, 0, 0, 0, IN},                                    /* LDGSTS */
    [0x1af] = {ROLE_COUNTED_BOARD, 0, 0, 0, 0, 0},                              /* LDGDEPBAR */
    [0x1b2] = {ROLE_OTHER, 2, 0, 0, 0, TRAIT_UNIFORM_D | AT_MOST | UNCHECKED},  /* SYNCS, uniform */
    [0x1b4] = {ROLE_OTHER, 0, 0, 0, 0, UNCHECKED},                              /* UTMALDG */
    [0x1b5] = {ROLE_OTHER, 0, 0, 0, 0, UNCHECKED},                              /* UTMASTG */
    [0x1b7] = {ROLE_COUNTED_BOARD, 0, 0, 0, 0, 0},                              /* UTMACMDFLUSH */
    [0x1b9] = {ROLE_OTHER, 0, 0, 0, 0, ANY_UNIFORM},                            /* UTMACCTL */
    [0x1ba] = {ROLE_OTHER, 0, 0, 0, 0, UNCHECKED},                              /* UBLKCP */
    [0x1c2] = {ROLE_MOVE, 1, 1, 0, 0, OUT | TO_UNIFORM | QUEUED},               /* R2UR, before sm_90 */
    [0x1c3] = {ROLE_OTHER, 1, 0, 0, 0, TO_UNIFORM | QUEUED},                    /* S2UR */
    [0x1c4] = {ROLE_OTHER, 1, 1, 0, 0, TO_UNIFORM | QUEUED},                    /* REDUX */
    [0x1c5] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* WARPGROUP */
    [0x1c6] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* FENCE */
    [0x1c7] = {ROLE_OTHER, 0, 0, 0, 0, 0},                                      /* UCGABAR */
    [0x1c8] = {ROLE_SET_REGISTER_COUNT, 0, 0, 0, 0, 0},                         /* USETMAXREG */
    [0x1f0] = {ROLE_WARPGROUP_MMA, 128, 4, 0, 128, SLOW | AT_MOST | UNCHECKED}, /* HGMMA */
    [0x1f1] = {ROLE_WARPGROUP_MMA, 128, 4, 0, 128, SLOW | AT_MOST | UNCHECKED}, /* IGMMA */
    [0x1f3] = {ROLE_WARPGROUP_MMA, 128, 4, 0, 128, SLOW | AT_MOST | UNCHECKED}, /* QGMMA */
};

#define GENERIC CG_SPACE_NONE
#define GLOBAL CG_SPACE_GLOBAL
#define SHARED CG_SPACE_SHARED
#define LOCAL CG_SPACE_LOCAL
#define CONSTANT CG_SPACE_CONSTANT
#define READ CG_ACCESS_READ, SIZING_LOAD_STORE
#define WRITE CG_ACCESS_WRITE, SIZING_LOAD_STORE
#define ATOMIC CG_ACCESS_ATOMIC, SIZING_ATOMIC
#define FLOAT_ATOMIC CG_ACCESS_ATOMIC, SIZING_FLOAT_ATOMIC
#define USUAL  \
    24,        \
    {          \
        40, 24 \
    }

/* A row with SASS_HAS_UNIFORM in its opcode, as 0x1000, comes before the one for both. The columns after the offset are
 * the places of the uniform register, its two bits, the result, the data and the value to compare. */
static const struct sass_address_layout layouts[] = {
    {0x1980, GENERIC, READ, USUAL, 32, 76, 90, 16, 0, 0},
    {0x0980, GENERIC, READ, 24, {32, 32}, 0, 0, 0, 16, 0, 0},
    {0x1985, GENERIC, WRITE, USUAL, 64, 76, 90, 0, 32, 0},
    {0x0385, GENERIC, WRITE, 24, {32, 32}, 0, 0, 0, 0, 64, 0},
    {0x198a, GENERIC, ATOMIC, USUAL, 64, 71, 70, 16, 32, 0},
    {0x038a, GENERIC, ATOMIC, USUAL, 0, 0, 0, 16, 32, 0},
    {0x038b, GENERIC, ATOMIC, USUAL, 0, 0, 0, 16, 64, 32},
    {0x09a2, GENERIC, FLOAT_ATOMIC, USUAL, 64, 71, 70, 16, 32, 0},
    {0x03a2, GENERIC, FLOAT_ATOMIC, USUAL, 0, 0, 0, 16, 32, 0},
    {0x1981, GLOBAL, READ, USUAL, 32, 76, 90, 16, 0, 0},
    {0x0381, GLOBAL, READ, USUAL, 0, 0, 0, 16, 0, 0},
    {0x1986, GLOBAL, WRITE, USUAL, 64, 76, 90, 0, 32, 0},
    {0x0386, GLOBAL, WRITE, USUAL, 0, 0, 0, 0, 32, 0},
    {0x19a8, GLOBAL, ATOMIC, USUAL, 64, 71, 70, 16, 32, 0},
    {0x03a8, GLOBAL, ATOMIC, USUAL, 0, 0, 0, 16, 32, 0},
    {0x03a9, GLOBAL, ATOMIC, USUAL, 0, 0, 0, 16, 64, 32},
    {0x09a3, GLOBAL, FLOAT_ATOMIC, USUAL, 64, 71, 70, 16, 32, 0},
    {0x03a3, GLOBAL, FLOAT_ATOMIC, USUAL, 0, 0, 0, 16, 32, 0},
    {0x098e, GLOBAL, ATOMIC, USUAL, 64, 71, 90, 0, 32, 0},
    {0x09a6, GLOBAL, FLOAT_ATOMIC, USUAL, 64, 71, 90, 0, 32, 0},
    {0x1fae, GLOBAL, READ, 24, {32, 12}, 64, 76, 70, 0, 0, 0},
    {0x1fae, SHARED, WRITE, 16, {44, 20}, 0, 0, 0, 0, 0, 0},
    {0x0984, SHARED, READ, USUAL, 32, 0, 0, 16, 0, 0},
    {0x1988, SHARED, WRITE, USUAL, 64, 0, 0, 0, 32, 0},
    {0x0388, SHARED, WRITE, USUAL, 0, 0, 0, 0, 32, 0},
    {0x198c, SHARED, ATOMIC, USUAL, 64, 0, 0, 16, 32, 0},
    {0x1f8c, SHARED, ATOMIC, USUAL, 64, 0, 0, 16, 0, 0},
    {0x038c, SHARED, ATOMIC, USUAL, 0, 0, 0, 16, 32, 0},
    {0x038d, SHARED, ATOMIC, USUAL, 0, 0, 0, 16, 64, 32},
    {0x083b, SHARED, CG_ACCESS_READ, SIZING_MATRICES, USUAL, 32, 0, 0, 16, 0, 0},
    {0x0844, SHARED, CG_ACCESS_WRITE, SIZING_MATRICES, USUAL, 64, 0, 0, 0, 32, 0},
    {0x0983, LOCAL, READ, USUAL, 32, 76, 0, 16, 0, 0},
    {0x1987, LOCAL, WRITE, USUAL, 64, 76, 0, 0, 32, 0},
    {0x0387, LOCAL, WRITE, USUAL, 0, 0, 0, 0, 32, 0},
    {0x0b82, CONSTANT, READ, 24, {38, 16}, 0, 0, 0, 16, 0, 0},
    {0x0ab9, CONSTANT, READ, 0, {38, 16}, 0, 0, 0, 16, 0, 0},
    {0x1abb, CONSTANT, READ, 0, {38, 16}, 24, 0, 0, 16, 0, 0},
};

bool sass_is_uniform(sass_word word)
{
    uint64_t operation = sass_get(word, SASS_OPERATION);
    return operation >= UNIFORM_VERSION && operation < UNIFORM_VERSION + 0x28 && !opcodes[operation].role;
}

struct sass_opcode sass_opcode_of(sass_word word)
{
    return opcodes[sass_get(word, SASS_OPERATION) - (sass_is_uniform(word) ? UNIFORM_VERSION : 0)];
}

struct sass_address_layout sass_layout_of(sass_word word, unsigned nth)
{
    uint64_t opcode = sass_get(word, SASS_OPCODE), whole = opcode | sass_get(word, SASS_HAS_UNIFORM) << 12;
    for (const struct sass_address_layout *row = layouts; row + nth < layouts + CG_COUNT(layouts); row++)
        if (row->opcode == whole || (row->opcode == opcode && row->uniform))
            return row[nth].opcode == row->opcode ? row[nth] : (struct sass_address_layout){0};
    return (struct sass_address_layout){0};
}

bool sass_may_branch(sass_word word)
{
    return sass_get(word, SASS_OPERATION) >= 0x140 && sass_get(word, SASS_OPERATION) < 0x160;
}

bool sass_may_access(sass_word word)
{
    return sass_get(word, SASS_OPERATION) >= 0x160 && sass_get(word, SASS_OPERATION) < 0x1c0;
}
