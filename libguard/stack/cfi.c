/* In DWARF's terms, each function has an FDE, which refers to a CIE that many functions share. Both hold a program
 * whose instructions build one row for each address: where the caller's frame and saved registers are. */
#include "libguard/stack/cfi.h"

#include "libguard/support/bytes.h"

#include <string.h>

struct eh_bases {
    void *text, *data, *function;
};

/* libgcc exports this function without declaring it. It also finds the code that JIT compilers register. */
const uint8_t *find_fde(void *address, struct eh_bases *bases) __asm__("_Unwind_Find_FDE");

#ifdef __x86_64__
#define RULES_APPLY true
#else
#define RULES_APPLY false
#endif

enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, MAX_REMEMBERED = 8 };

enum opcode {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three keep an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OP_DEREF = 0x06, OP_BP_PLUS = 0x70 + REGISTER_BP };
/* These values of a row's `base` and `bp_offset` stand for the two DWARF expressions of a realigned frame. */
enum { BASE_SAVED_IN_FRAME = 0x100, SAVED_AT_BP = 1 };

/* The caller's stack pointer is the register `base` plus `frame_offset`. The other offsets are 0 if not saved. */
struct row {
    uint64_t base, frame_offset;
    int64_t bp_offset, return_offset;
};

struct machine {
    uint64_t code_unit;
    int64_t data_unit;
    uintptr_t location, target;
    struct row row, initial, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

static void skip_pointer(struct cg_reader *reader, uint64_t encoding)
{
    static const uint8_t sizes[8] = {[0] = sizeof(void *), [2] = 2, [3] = 4, [4] = 8};
    reader->failed |= !sizes[encoding & 7];
    cg_read_bytes(reader, sizes[encoding & 7]);
}

/* Opens a CIE or an FDE. The reader has failed for the 64-bit format, which we leave to libgcc. */
static struct cg_reader open_entry(const uint8_t *entry)
{
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    return (struct cg_reader){.bytes = {entry + sizeof length, length}, .failed = length == UINT32_MAX};
}

/* Leaves `cie` at its instructions, and returns how its FDEs encode addresses. */
static uint64_t read_cie_header(struct cg_reader *cie, struct machine *machine)
{
    cg_read_bytes(cie, 4);
    cie->failed |= cg_read_number(cie, 1) != 1;
    const char *augmentation = cg_read_string(cie);
    machine->code_unit = cg_read_uleb128(cie);
    machine->data_unit = cg_read_sleb128(cie);
    cie->failed |= cg_read_number(cie, 1) != REGISTER_RETURN;
    if (cie->failed || augmentation[0] != 'z') {
        cie->failed = true;
        return 0;
    }
    cg_read_uleb128(cie);
    uint64_t encoding = 0;
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            encoding = cg_read_number(cie, 1);
        else if (*letter == 'P')
            skip_pointer(cie, cg_read_number(cie, 1));
        else if (*letter == 'L')
            cg_read_bytes(cie, 1);
        else
            cie->failed = true;
    }
    return encoding;
}

static void set_saved(struct machine *machine, uint64_t reg, uint64_t factored_offset)
{
    int64_t offset = (int64_t)(factored_offset * (uint64_t)machine->data_unit);
    if (reg == REGISTER_BP)
        machine->row.bp_offset = offset;
    else if (reg == REGISTER_RETURN)
        machine->row.return_offset = offset;
}

static void restore(struct machine *machine, uint64_t reg)
{
    if (reg == REGISTER_BP)
        machine->row.bp_offset = machine->initial.bp_offset;
    else if (reg == REGISTER_RETURN)
        machine->row.return_offset = machine->initial.return_offset;
}

static struct cg_reader read_expression(struct cg_reader *code)
{
    return (struct cg_reader){.bytes = cg_read_bytes(code, cg_read_uleb128(code))};
}

/* gcc describes a frame that it realigns, as for a CUtensorMap, with `*(rbp + n)` for the frame and `rbp` for rbp. */
static bool set_frame_expression(struct row *row, struct cg_reader expression)
{
    bool is_from_bp = cg_read_number(&expression, 1) == OP_BP_PLUS;
    row->base = BASE_SAVED_IN_FRAME;
    row->frame_offset = (uint64_t)cg_read_sleb128(&expression);
    return is_from_bp && cg_read_number(&expression, 1) == OP_DEREF && !expression.failed &&
           !cg_reader_has_more(&expression);
}

static bool set_saved_expression(struct row *row, uint64_t reg, struct cg_reader expression)
{
    if (reg != REGISTER_BP)
        return reg != REGISTER_RETURN && reg != REGISTER_SP;
    row->bp_offset = SAVED_AT_BP;
    return cg_read_number(&expression, 2) == OP_BP_PLUS && !expression.failed && !cg_reader_has_more(&expression);
}

/* Runs one instruction. Returns false for one that a cg_rule can't express. */
static bool step(struct machine *machine, struct cg_reader *code)
{
    uint64_t byte = cg_read_number(code, 1), operand = byte & 0x3f;
    switch (byte & 0xc0 ? byte & 0xc0 : byte) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        operand = cg_read_number(code, (size_t)1 << (byte - CFA_ADVANCE_LOC1));
        /* fall through */
    case CFA_ADVANCE_LOC:
        machine->location += operand * machine->code_unit;
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        operand = cg_read_uleb128(code);
        /* fall through */
    case CFA_OFFSET:
        set_saved(machine, operand,
                  byte == CFA_OFFSET_EXTENDED_SF ? (uint64_t)cg_read_sleb128(code) : cg_read_uleb128(code));
        return true;
    case CFA_RESTORE_EXTENDED:
        operand = cg_read_uleb128(code);
        /* fall through */
    case CFA_RESTORE:
        restore(machine, operand);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_saved(machine, cg_read_uleb128(code), 0);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case CFA_RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEF_CFA:
        machine->row.base = cg_read_uleb128(code);
        /* fall through */
    case CFA_DEF_CFA_OFFSET:
        machine->row.frame_offset = cg_read_uleb128(code);
        return true;
    case CFA_DEF_CFA_REGISTER:
        machine->row.base = cg_read_uleb128(code);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        return set_frame_expression(&machine->row, read_expression(code));
    case CFA_EXPRESSION:
        operand = cg_read_uleb128(code);
        return set_saved_expression(&machine->row, operand, read_expression(code));
    case CFA_GNU_ARGS_SIZE:
        cg_read_uleb128(code);
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine, struct cg_reader *code)
{
    while (cg_reader_has_more(code) && machine->location < machine->target)
        code->failed |= !step(machine, code);
    return !code->failed;
}

static bool run_fde(struct machine *machine, const uint8_t *entry)
{
    struct cg_reader fde = open_entry(entry);
    uint64_t distance = cg_read_number(&fde, 4);
    if (fde.failed)
        return false;
    struct cg_reader cie = open_entry(fde.bytes.data - distance);
    uint64_t encoding = read_cie_header(&cie, machine);
    if (!run(machine, &cie))
        return false;
    machine->initial = machine->row;
    skip_pointer(&fde, encoding);
    skip_pointer(&fde, encoding);
    cg_read_bytes(&fde, cg_read_uleb128(&fde));
    return run(machine, &fde);
}

struct cg_rule cg_rule_for(uintptr_t return_address, uintptr_t *function)
{
    /* We look up the byte before the return address, as a call that never returns may end its function. */
    struct eh_bases bases;
    const uint8_t *fde = find_fde((void *)(return_address - 1), &bases);
    *function = fde ? (uintptr_t)bases.function : 0;
    if (!fde)
        return (struct cg_rule){.kind = CG_RULE_OUTERMOST};

    struct machine machine = {.location = *function, .target = return_address};
    const struct row *row = &machine.row;
    if (!RULES_APPLY || !run_fde(&machine, fde))
        return (struct cg_rule){.kind = CG_RULE_COMPLEX};
    if (row->return_offset == 0)
        return (struct cg_rule){.kind = CG_RULE_OUTERMOST};
    int32_t frame_offset = (int32_t)row->frame_offset;
    if (row->return_offset != -(int64_t)sizeof(void *) || frame_offset != (int64_t)row->frame_offset)
        return (struct cg_rule){.kind = CG_RULE_COMPLEX};
    if (row->base == BASE_SAVED_IN_FRAME && row->bp_offset == SAVED_AT_BP)
        return (struct cg_rule){CG_RULE_REALIGNED, frame_offset, 0};
    if ((row->base != REGISTER_SP && row->base != REGISTER_BP) || row->bp_offset > 0 || row->bp_offset < INT32_MIN)
        return (struct cg_rule){.kind = CG_RULE_COMPLEX};
    return (struct cg_rule){row->base == REGISTER_SP ? CG_RULE_FROM_SP : CG_RULE_FROM_BP, frame_offset,
                            (int32_t)row->bp_offset};
}
