/* Decodes a mnemonic: its operation comes from opcodes.def, and its modifiers from the tables here. */
#include "libguard/ptx/ir/opcodes.h"

#include <stdlib.h>
#include <string.h>

static const struct row {
    enum ptx_operation operation;
    const char *names;
    struct ptx_address_rule addresses[PTX_MAX_ADDRESSES];
} rows[] = {
// clang-format off
#define READ(measure) {CG_ACCESS_READ, MEASURE_##measure}
#define WRITE(measure) {CG_ACCESS_WRITE, MEASURE_##measure}
#define ATOMIC(measure) {CG_ACCESS_ATOMIC, MEASURE_##measure}
#define NO_ACCESS {CG_ACCESS_NONE, MEASURE_NONE}
#define MEMORY(operation, names, ...) {operation, names, {__VA_ARGS__}},
#define OPCODES(operation, names) MEMORY(operation, names, {CG_ACCESS_NONE, MEASURE_UNKNOWN})
// clang-format on
#include "libguard/ptx/ir/opcodes.def"
};

static const struct {
    const char *words;
    enum ptx_modifier modifier;
} modifiers[] = {
    {"wide", MOD_WIDE},
    {"hi sat cc relu pack u16x2 s16x2", MOD_VARIANT},
    {"cc", MOD_CARRY},
    {"volatile relaxed acquire mmio cv", MOD_ORDERED},
    {"to", MOD_TO},
    {"cas", MOD_CAS},
    {"rn rz rm rp", MOD_ROUNDED},
    {"ftz", MOD_FLUSH},
    {"sp", MOD_SPARSE},
    {"col", MOD_COLUMNS},
    {"a", MOD_MATRIX_A},
    {"b", MOD_MATRIX_B},
    {"ignore_oob cp_mask", MOD_PARTIAL},
    {"L2::cache_hint", MOD_CACHE_HINT},
};

static const char *const comparisons[] = {
    [COMPARE_NONE] = "",    [COMPARE_EQ] = "eq",    [COMPARE_NE] = "ne",    [COMPARE_LT] = "lt lo",
    [COMPARE_GE] = "ge hs", [COMPARE_GT] = "gt hi", [COMPARE_LE] = "le ls",
};

static const struct {
    const char *name, *spellings;
} spaces[] = {
    [SPACE_GENERIC] = {"", ""},
    [SPACE_GLOBAL] = {"global", "global"},
    [SPACE_SHARED] = {"shared", "shared shared::cta"},
    [SPACE_LOCAL] = {"local", "local"},
    [SPACE_CONST] = {"const", "const"},
    [SPACE_CLUSTER] = {"shared", "shared::cluster"},
    [SPACE_PARAM] = {"param", "param param::entry param::func"},
};

static const struct {
    const char *words;
    struct ptx_type type;
} types[] = {
    {"pred b1", {1, false, false}},
    {"u4 s4", {4, false, false}},
    {"b8 u8", {8, false, false}},
    {"b16 u16", {16, false, false}},
    {"b32 u32 u16x2 s16x2", {32, false, false}},
    {"b64 u64", {64, false, false}},
    {"b128", {128, false, false}},
    {"s8", {8, true, false}},
    {"s16", {16, true, false}},
    {"s32", {32, true, false}},
    {"s64", {64, true, false}},
    {"e4m3 e5m2", {8, false, true}},
    {"f16 bf16 e4m3x2 e5m2x2", {16, false, true}},
    {"f32 tf32 f16x2 bf16x2 e4m3x4 e5m2x4", {32, false, true}},
    {"f64 f32x2", {64, false, true}},
};

/* Whether the space-separated `list` holds the `length` characters at `word`. */
static bool lists(const char *list, const char *word, size_t length)
{
    while (*list) {
        size_t size = strcspn(list, " ");
        if (size == length && memcmp(list, word, length) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

static const struct row *find_row(const char *mnemonic)
{
    enum { MAX_NAME_LENGTH = 40 };
    static const struct row unknown = {.operation = OP_UNKNOWN};
    for (const struct row *row = rows; row < rows + CG_COUNT(rows); row++)
        for (size_t length = 1; length <= MAX_NAME_LENGTH && mnemonic[length - 1]; length++)
            if ((mnemonic[length] == '.' || !mnemonic[length]) && lists(row->names, mnemonic, length))
                return row;
    return &unknown;
}

struct ptx_type ptx_decode_type(const char *word, size_t length)
{
    for (size_t i = 0; i < CG_COUNT(types); i++)
        if (lists(types[i].words, word, length))
            return types[i].type;
    return (struct ptx_type){0};
}

enum ptx_space ptx_decode_space(const char *word, size_t length)
{
    for (size_t i = 0; i < CG_COUNT(spaces); i++)
        if (lists(spaces[i].spellings, word, length))
            return (enum ptx_space)i;
    return SPACE_GENERIC;
}

const char *ptx_space_name(enum ptx_space space)
{
    return spaces[space].name;
}

/* Takes a letter and the number after it, as in v4 or m16n8k8. 0 if they aren't there. */
static unsigned take_dimension(const char **word, char letter)
{
    enum { MAX_DIMENSION = 256 };
    if (**word != letter)
        return 0;
    unsigned value = 0;
    for (++*word; **word >= '0' && **word <= '9' && value <= MAX_DIMENSION; ++*word)
        value = value * 10 + (unsigned)(**word - '0');
    return value;
}

static void decode_modifier(struct ptx_opcode *opcode, const char *word, size_t length)
{
    for (size_t i = 0; i < CG_COUNT(modifiers); i++)
        if (lists(modifiers[i].words, word, length))
            opcode->modifiers |= modifiers[i].modifier;
    for (size_t i = 0; i < CG_COUNT(comparisons); i++)
        if (opcode->operation == OP_SETP && lists(comparisons[i], word, length))
            opcode->comparison = (enum ptx_comparison)i;

    struct ptx_type type = ptx_decode_type(word, length);
    if (type.bits) {
        opcode->type = opcode->type.bits ? opcode->type : type;
        opcode->source_type = type;
    }
    enum ptx_space space = ptx_decode_space(word, length);
    if (space != SPACE_GENERIC)
        opcode->spaces[opcode->spaces[0] != SPACE_GENERIC] = space;

    if (lists("v2 v4 v8 x1 x2 x4", word, length)) {
        opcode->vector = take_dimension(&word, *word);
    } else if (!opcode->m && (opcode->m = take_dimension(&word, 'm'))) {
        opcode->n = take_dimension(&word, 'n');
        opcode->k = take_dimension(&word, 'k');
    }
}

struct ptx_opcode ptx_decode_opcode(const char *mnemonic)
{
    const struct row *row = find_row(mnemonic);
    struct ptx_opcode opcode = {.mnemonic = mnemonic, .operation = row->operation, .vector = 1};
    opcode.addresses = row->addresses;
    for (const char *dot = strchr(mnemonic, '.'); dot; dot = strchr(dot + 1, '.'))
        decode_modifier(&opcode, dot + 1, strcspn(dot + 1, "."));
    return opcode;
}
