/* Finds an instruction's row, and its arguments from the row's layout. */
#include "tests/standin/sass/operation.h"

#include <ctype.h>

#define OPCODES 4096
#define FORM_STEP 0x200
#define UNIFORM_TWIN 0x80
#define OPCODE_MOV 0x002

static const struct opcode_row *rows[OPCODES];

__attribute__((constructor)) static void index_rows(void)
{
    const struct opcode_row *tables[] = {integer_rows, float_rows, access_rows, collective_rows, control_rows};
    for (size_t i = 0; i < CG_COUNT(tables); i++) {
        for (const struct opcode_row *row = tables[i]; row->name; row++) {
            if (row->opcode >= FORM_STEP)
                rows[row->opcode] = row;
            for (const char *form = row->layout; *form; form++) {
                if (isdigit(*form))
                    rows[row->opcode + (*form - '0') * FORM_STEP] = row;
                if (isdigit(*form) && strchr(row->layout, 'u') && !strchr("357", *form))
                    rows[row->opcode + (*form - '0') * FORM_STEP + UNIFORM_TWIN] = row;
            }
        }
    }
}

uint64_t take(struct operation *operation, unsigned first, unsigned count)
{
    operation->understood |= BITS(first, count);
    return field(operation, first, count);
}

void take_registers(struct operation *operation, enum slot slot, unsigned file, unsigned first, unsigned words)
{
    unsigned bits = file == R0 ? 8 : file == UR0 ? 6 : 3;
    operation->arguments[slot] = (struct argument){REGISTERS, words, .value = file + take(operation, first, bits)};
    if (file >= P0 && slot < D)
        operation->arguments[slot].negated = take(operation, first + bits, 1);
}

void take_immediate(struct operation *operation, enum slot slot, unsigned first, unsigned count)
{
    operation->arguments[slot] = (struct argument){IMMEDIATE, 1, .value = take(operation, first, count)};
}

unsigned registers_of(const struct argument *argument, uint16_t *numbers)
{
    unsigned count = 0;
    if (argument->kind == REGISTERS && !is_constant_register(argument->value))
        for (; count < argument->words; count++)
            numbers[count] = argument->value + count;
    else if (argument->kind == PREDICATE_SET || argument->kind == UNIFORM_PREDICATE_SET)
        for (unsigned i = 0; i < PT - P0; i++)
            if (argument->value >> i & 1)
                numbers[count++] = (argument->kind == PREDICATE_SET ? P0 : UP0) + i;
    return count;
}

/* 0 if the layout lacks the letter. */
static unsigned words_of(const struct operation *operation, char letter)
{
    return strchr(operation->row->layout, letter) ? 1 : strchr(operation->row->layout, toupper(letter)) ? 2 : 0;
}

static void take_signs(struct operation *operation, enum slot slot, unsigned negated, unsigned absolute)
{
    bool is_float = words_of(operation, 'f');
    if ((is_float || words_of(operation, 'n')) && !(operation->row->modifiers & BIT(negated)))
        operation->arguments[slot].negated = take(operation, negated, 1);
    if (is_float && !(operation->row->modifiers & BIT(absolute)))
        operation->arguments[slot].absolute = take(operation, absolute, 1);
}

/* Bits 32 to 63 hold a register, an immediate, a constant or a uniform register. In forms 2, 3 and 7 that is c. */
static void take_sources(struct operation *operation, unsigned file)
{
    unsigned form = operation->row->opcode < FORM_STEP ? field(operation, 9, 3) : 1;
    unsigned words[] = {[B] = words_of(operation, 'b'), [C] = words_of(operation, 'c')};
    enum slot middle = words[C] && (form == 2 || form == 3 || form == 7) ? C : B, last = middle == B ? C : B;
    if (form == 2 || form == 4) {
        take_immediate(operation, middle, 32, 32);
        operation->arguments[middle].words = words[middle];
    } else if (form == 3 || form == 5) {
        operation->arguments[middle] =
            (struct argument){IN_BANK, words[middle], take(operation, 54, 5), .value = take(operation, 40, 14) * 4};
    } else if (words[middle]) {
        take_registers(operation, middle, form == 1 ? file : UR0, 32, words[middle]);
    }
    if (words[middle] && operation->arguments[middle].kind != IMMEDIATE)
        take_signs(operation, middle, 63, 62);
    if (words[last]) {
        take_registers(operation, last, file, 64, words[last]);
        take_signs(operation, last, 75, 74);
    }
}

bool decode(struct operation *operation, uint128 word)
{
    static const struct {
        char letter;
        uint8_t slot, first;
    } predicates[] = {{'p', P, 87}, {'q', Q, 77}, {'r', R, 68}, {'x', X, 81}, {'y', Y, 84}};
    const struct opcode_row *row = rows[word % OPCODES];
    if (!row)
        return false;
    *operation = (struct operation){word, BITS(0, 12) | BITS(105, 21) | row->modifiers, row, .unit = row->unit};
    if ((word ^ row->opcode) & UNIFORM_TWIN)
        operation->unit = row->opcode == OPCODE_MOV ? UNIFORM_MOVE : UNIFORM;
    bool uniform = operation->unit == UNIFORM || operation->unit == UNIFORM_MOVE;
    unsigned file = uniform ? UR0 : R0;
    take_registers(operation, G, uniform ? UP0 : P0, 12, 1);
    for (size_t i = 0; i < CG_COUNT(predicates); i++)
        if (words_of(operation, predicates[i].letter))
            take_registers(operation, predicates[i].slot, uniform ? UP0 : P0, predicates[i].first, 1);
    if (words_of(operation, 'd'))
        take_registers(operation, D, file, 16, words_of(operation, 'd'));
    if (words_of(operation, 'a')) {
        take_registers(operation, A, file, 24, words_of(operation, 'a'));
        take_signs(operation, A, 72, 73);
    }
    take_sources(operation, file);
    bool reads_uniform =
        field(operation, 9, 3) >= 6 || (uniform && row->opcode != OPCODE_MOV && words_of(operation, 'b'));
    if (row->opcode < FORM_STEP && take(operation, USES_UNIFORM, 1) != reads_uniform)
        return false;
    if (row->decode_more)
        row->decode_more(operation);
    return !(word & ~operation->understood);
}
