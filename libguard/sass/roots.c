#include "libguard/sass/roots.h"

#include "libguard/sass/spills.h"

#include <string.h>

#define ROOTS_IN_BANK 2047U
#define NO_ROOT 4095U
#define FIRST_RESULT 4U /* a call by the ABI may leave its result from this register on */
#define RESULT_REGISTERS 12U
#define LOGIC_TABLE SASS_FIELD(72, 8)
#define SOURCE_SIZE SASS_FIELD(84, 2) /* of a conversion */
#define SIZE_OF_64_BITS 3U

/* A join takes the later of two kinds, but a root and anything else make at least KIND_MIXED. */
enum kind {
    KIND_UNSET,
    KIND_INTEGER,
    KIND_INDEX, /* a difference, scaled: an integer, unless it is added to the root that was subtracted */
    KIND_ROOT,
    KIND_MIXED,      /* it may be a pointer, with no root that we know */
    KIND_DIFFERENCE, /* a possible pointer was subtracted, so it may lead from one buffer to another */
    KIND_DISTANCE,   /* a difference, divided; no scaling makes it an integer again */
};

/* The pointers that a value may be made from: the kernel's parameters, and all others. */
enum source { FROM_PARAMETER = 1, FROM_ELSEWHERE = 2 };

struct tag {
    uint16_t kind : 3;
    uint16_t is_rounded : 1; /* of a low word */
    uint16_t root : 12;      /* its own, or the one subtracted: a number for its place in the two banks */
    uint16_t sources : 2;
    uint16_t copy : 14;
};

/* The state within one block. After a write under a guard, others under the same guard see only the new value. */
struct tracer {
    const struct sass_function *function;
    struct sass_slots slots;
    struct tag tags[SASS_P0 + SASS_MAX_SLOTS]; /* by register, and then by slot */
    size_t tag_count;                          /* in use */
    struct tag guarded_tags[SASS_P0];
    uint32_t written_under[SASS_P0]; /* the guard, with its version above it; 0 if there is none */
    uint32_t versions[SASS_TRUE];
    uint32_t clock;
    uint32_t guard;                                /* of the current instruction, in the same form */
    struct tag returned[SASS_P0 + SASS_MAX_SLOTS]; /* the join of the tags at all returns */
};

static const struct tag integer = {KIND_INTEGER, 0, NO_ROOT, 0, 0}, mixed = {KIND_MIXED, 0, NO_ROOT, FROM_ELSEWHERE, 0},
                        given = {KIND_MIXED, 0, NO_ROOT, FROM_PARAMETER, 0};

uint16_t sass_copy_of(unsigned bank, uint32_t offset)
{
    bool is_root_bank = bank == SASS_PARAMETER_BANK || bank == SASS_ADDRESS_BANK;
    return is_root_bank && offset % sizeof(uint32_t) == 0 && offset < ROOTS_IN_BANK * sizeof(uint64_t)
               ? (uint16_t)(0x2000U | (bank == SASS_ADDRESS_BANK) << 12 | offset >> 2)
               : 0;
}

static struct tag distance(unsigned sources)
{
    return (struct tag){KIND_DISTANCE, 0, NO_ROOT, sources, 0};
}

const struct sass_constant *sass_root_at(const struct sass_source *source, unsigned bank, uint32_t offset)
{
    bool is_parameter = bank == SASS_PARAMETER_BANK;
    const sass_constants *constants = is_parameter ? source->parameters : source->variables;
    CG_VECTOR_EACH (constant, constants)
        if (is_parameter ? offset >= constant->offset && offset + sizeof(uint64_t) <= constant->offset + constant->size
                         : bank == SASS_ADDRESS_BANK && offset == constant->offset)
            return constant;
    return NULL;
}

static struct tag constant_tag(const struct sass_source *source, unsigned bank, uint32_t offset)
{
    if (offset % sizeof(uint64_t) != sizeof(uint32_t))
        return integer;
    uint32_t number = offset / sizeof(uint64_t);
    bool is_given = bank == SASS_PARAMETER_BANK;
    struct tag rootless = is_given ? given : mixed;
    if (number < ROOTS_IN_BANK && sass_root_at(source, bank, offset - sizeof(uint32_t)))
        return (struct tag){KIND_ROOT, 0, number + (is_given ? 0 : ROOTS_IN_BANK), rootless.sources, 0};
    return rootless;
}

static bool has_subtracted_root(struct tag tag)
{
    return (tag.kind == KIND_INDEX || tag.kind == KIND_DIFFERENCE) && tag.root != NO_ROOT;
}

/* A tag remembers only one root that was subtracted. */
static struct tag later_of(struct tag a, struct tag b)
{
    struct tag high = a.kind < b.kind ? b : a;
    if (has_subtracted_root(a) && has_subtracted_root(b) && a.root != b.root)
        high = distance(0);
    else if (high.kind != KIND_ROOT && high.root == NO_ROOT && high.kind == cg_min(a.kind, b.kind))
        high.root = cg_min(a.root, b.root);
    high.is_rounded = a.is_rounded | b.is_rounded;
    high.sources = a.sources | b.sources;
    return high;
}

static struct tag without_root(struct tag tag)
{
    return (struct tag){KIND_MIXED, tag.is_rounded, NO_ROOT, tag.sources, 0};
}

static struct tag join(struct tag a, struct tag b)
{
    struct tag high = later_of(a, b);
    bool is_same = a.kind == KIND_UNSET || b.kind == KIND_UNSET || (a.kind == b.kind && a.root == b.root);
    high.copy = a.kind == KIND_UNSET || b.kind == KIND_UNSET || a.copy == b.copy ? high.copy : 0;
    return high.kind == KIND_ROOT && !is_same ? without_root(high) : high;
}

static struct tag sum(struct tag a, struct tag b)
{
    struct tag high = later_of(a, b), low = a.kind < b.kind ? a : b;
    /* The pointer that was subtracted may be this one. */
    if (high.kind == KIND_MIXED && low.kind == KIND_INDEX)
        return (struct tag){KIND_DIFFERENCE, high.is_rounded, NO_ROOT, high.sources, 0};
    bool is_cancelled = low.kind == KIND_ROOT || (low.kind == KIND_INDEX && low.root == high.root);
    return high.kind == KIND_ROOT && is_cancelled ? without_root(high) : high;
}

/* Negating a difference subtracts its other end, which we haven't kept. */
static struct tag negation(struct tag tag)
{
    if (has_subtracted_root(tag))
        return distance(tag.sources);
    tag.kind = tag.kind == KIND_ROOT || tag.kind == KIND_MIXED ? KIND_DIFFERENCE : tag.kind;
    return tag;
}

static struct tag scaled(struct tag tag)
{
    if (tag.kind == KIND_ROOT || tag.kind == KIND_MIXED)
        return integer;
    tag.kind = tag.kind == KIND_DIFFERENCE ? KIND_INDEX : tag.kind;
    return tag;
}

static struct tag divided(struct tag tag)
{
    return scaled(tag).kind > KIND_INTEGER ? distance(tag.sources) : integer;
}

static struct tag register_tag(const struct tracer *tracer, unsigned reg)
{
    if (reg == SASS_RZ || reg >= SASS_URZ)
        return integer;
    return tracer->guard && tracer->written_under[reg] == tracer->guard ? tracer->guarded_tags[reg] : tracer->tags[reg];
}

/* `word` is 1 for the high word of a 64-bit operand. */
static struct tag operand_tag(const struct tracer *tracer, struct sass_operand operand, unsigned word)
{
    if (operand.kind == OPERAND_CONSTANT)
        return constant_tag(tracer->function->source, operand.bank, operand.value + word * sizeof(uint32_t));
    bool is_number = operand.kind != OPERAND_REGISTER || operand.value == SASS_RZ;
    return is_number ? integer : register_tag(tracer, operand.value + word);
}

static struct tag addend(const struct tracer *tracer, struct sass_operand operand, unsigned word)
{
    struct tag tag = operand_tag(tracer, operand, word);
    return operand.is_negated ? negation(tag) : tag;
}

static bool is_immediate(struct sass_operand operand, uint32_t value)
{
    return operand.kind == OPERAND_IMMEDIATE && operand.value == value;
}

static struct tag multiply_add(const struct tracer *tracer, const struct sass_instruction *instruction)
{
    const struct sass_operand *operands = instruction->operands;
    bool is_wide = instruction->opcode.c == 2;
    struct tag a = operand_tag(tracer, operands[0], 0);
    struct tag product = sum(scaled(a), scaled(operand_tag(tracer, operands[1], 0)));
    if (!is_wide && (is_immediate(operands[1], 1) || is_immediate(operands[1], UINT32_MAX)))
        product = operands[1].value == 1 ? a : negation(a);
    return sum(product, addend(tracer, operands[2], is_wide));
}

static struct tag any_of(const struct tracer *tracer, const struct sass_operand operands[3])
{
    struct tag tag = integer;
    for (size_t i = 0; i < 3; i++)
        tag = join(tag, operand_tag(tracer, operands[i], 0));
    return tag;
}

static struct tag logic(const struct tracer *tracer, const struct sass_instruction *instruction)
{
    static const uint8_t complements[] = {0x0f, 0x33, 0x55};
    const struct sass_operand *operands = instruction->operands;
    for (size_t i = 0; i < CG_COUNT(complements); i++)
        if (sass_get(instruction->word, LOGIC_TABLE) == complements[i])
            return negation(operand_tag(tracer, operands[i], 0));
    struct tag tag = any_of(tracer, operands);
    tag.is_rounded = operands[1].kind == OPERAND_IMMEDIATE && (operands[1].value < 4 || operands[1].value >= ~3U);
    return tag;
}

static struct tag shift(const struct tracer *tracer, const struct sass_instruction *instruction)
{
    const struct sass_operand *operands = instruction->operands;
    struct tag low = operand_tag(tracer, operands[0], 0), high = operand_tag(tracer, operands[2], 0);
    if (!sass_get(instruction->word, SASS_SHIFTS_RIGHT))
        return sum(scaled(low), scaled(high));
    return is_immediate(operands[1], 31) ? integer : sum(divided(low), divided(high));
}

static struct tag loaded(const struct tracer *tracer, const struct sass_instruction *instruction, unsigned word)
{
    const struct sass_source *source = tracer->function->source;
    struct sass_address address;
    sass_decode_address(&address, instruction->word, 0, source->family);
    if (address.space == CG_SPACE_CONSTANT && address.base == SASS_RZ && address.uniform == SASS_URZ)
        return constant_tag(source, address.bank, (uint32_t)address.offset + word * sizeof(uint32_t));
    if (address.space == CG_SPACE_CONSTANT && address.bank == SASS_PARAMETER_BANK)
        return word % 2 ? given : integer;
    /* A pointer that was spilled outside the slots may come back one word at a time. */
    return word % 2 || address.space == CG_SPACE_LOCAL ? mixed : integer;
}

/* The tag of this word of the instruction's result. */
static struct tag result_tag(const struct tracer *tracer, const struct sass_instruction *instruction, unsigned word)
{
    const struct sass_operand *operands = instruction->operands;
    switch (instruction->opcode.role) {
    case ROLE_MOVE:
        return operand_tag(tracer, operands[instruction->opcode.b], 0);
    case ROLE_SELECT:
        return join(operand_tag(tracer, operands[0], 0), operand_tag(tracer, operands[1], 0));
    case ROLE_ADD:
        return sum(sum(addend(tracer, operands[0], 0), addend(tracer, operands[1], 0)), addend(tracer, operands[2], 0));
    case ROLE_SHIFT_ADD: {
        struct sass_operand high = sass_get(instruction->word, SASS_TAKES_HIGH_WORD) ? operands[2] : operands[0];
        high.is_negated = operands[0].is_negated;
        return sum(sum(scaled(addend(tracer, operands[0], 0)), scaled(addend(tracer, high, 0))),
                   addend(tracer, operands[1], 0));
    }
    case ROLE_MULTIPLY_ADD:
        if (word + 1 == instruction->opcode.d)
            return multiply_add(tracer, instruction);
        return (struct tag){KIND_INTEGER, operand_tag(tracer, operands[2], 0).is_rounded, NO_ROOT, 0, 0};
    case ROLE_LOGIC:
        return logic(tracer, instruction);
    case ROLE_SHIFT:
        return shift(tracer, instruction);
    case ROLE_ACCESS:
    case ROLE_LOAD_CONSTANT:
        return loaded(tracer, instruction, word);
    default:
        /* A conversion makes a number, as scaling does, and a 64-bit source has its tag in its high word. */
        if (instruction->opcode.traits & TRAIT_CONVERTS && sass_get(instruction->word, SOURCE_SIZE) == SIZE_OF_64_BITS)
            return join(any_of(tracer, operands), scaled(operand_tag(tracer, operands[1], 1)));
        return any_of(tracer, operands);
    }
}

static uint16_t operand_copy(const struct tracer *tracer, struct sass_operand operand, unsigned word)
{
    return operand.kind == OPERAND_CONSTANT ? sass_copy_of(operand.bank, operand.value + word * sizeof(uint32_t))
                                            : operand_tag(tracer, operand, word).copy;
}

static uint16_t result_copy(const struct tracer *tracer, const struct sass_instruction *instruction, unsigned word)
{
    struct sass_operand moved = sass_moved_operand(instruction);
    struct sass_address address;
    if (moved.kind != OPERAND_NONE)
        return operand_copy(tracer, moved, 0);
    if (!sass_decode_address(&address, instruction->word, 0, tracer->function->source->family))
        return 0;
    if (address.space == CG_SPACE_CONSTANT && address.base == SASS_RZ && address.uniform == SASS_URZ)
        return sass_copy_of(address.bank, (uint32_t)address.offset + word * sizeof(uint32_t));
    /* The compiler also keeps its own pointers on the stack, and those may be anywhere. */
    bool is_programs = address.access == CG_ACCESS_READ && address.space != CG_SPACE_LOCAL && address.lanes == 32;
    return is_programs && address.size >= sizeof(uint64_t) ? SASS_LOADED_LOW + word % 2 : 0;
}

static void set_tag(struct tracer *tracer, unsigned reg, struct tag tag, bool is_guarded)
{
    bool completes = tracer->guard && tracer->written_under[reg] == (tracer->guard ^ SASS_NOT);
    struct tag other = completes ? tracer->guarded_tags[reg] : tracer->tags[reg];
    tracer->tags[reg] = is_guarded ? join(other, tag) : tag;
    tracer->guarded_tags[reg] = tag;
    tracer->written_under[reg] = reg < SASS_RZ ? tracer->guard : 0;
}

static void spill(struct tracer *tracer, const struct sass_instruction *instruction, struct sass_slot_access access)
{
    struct sass_operand stored = {.kind = OPERAND_REGISTER, .value = (uint32_t)sass_get(instruction->word, SASS_B)};
    for (unsigned word = 0; word < access.count; word++) {
        struct tag *slot = &tracer->tags[SASS_P0 + access.first + word];
        struct tag tag = access.is_exact ? operand_tag(tracer, stored, word) : mixed;
        *slot = access.is_exact && instruction->guard == SASS_TRUE ? tag : join(*slot, tag);
    }
}

static void step(struct tracer *tracer, const struct sass_instruction *instruction)
{
    struct sass_slot_access access = sass_slot_access_of(tracer->function, &tracer->slots, instruction);
    if (access.is_store)
        spill(tracer, instruction, access);
    struct tag results[4];
    unsigned count = instruction->opcode.d <= CG_COUNT(results) ? instruction->opcode.d : 0;
    for (unsigned word = 0; word < count; word++) {
        results[word] = result_tag(tracer, instruction, word);
        results[word].copy = result_copy(tracer, instruction, word);
        if (access.is_exact && word < access.count)
            results[word] = tracer->tags[SASS_P0 + access.first + word];
    }
    bool is_relocated = tracer->function->source->notes[instruction - tracer->function->instructions].is_relocated;
    SASS_EACH (reg, &instruction->writes) {
        bool is_known = reg - instruction->result < count && !is_relocated;
        if (reg >= SASS_P0)
            tracer->versions[reg - SASS_P0] = ++tracer->clock;
        else if (is_known && sass_has(&instruction->sure_writes, reg))
            set_tag(tracer, reg, results[reg - instruction->result], instruction->guard != SASS_TRUE);
        else
            set_tag(tracer, reg, join(tracer->tags[reg], mixed), false);
    }
    if (instruction->opcode.role == ROLE_EXTERNAL_CALL)
        for (unsigned reg = FIRST_RESULT; reg < FIRST_RESULT + RESULT_REGISTERS; reg++)
            tracer->tags[reg] = join(tracer->tags[reg], mixed);
}

static struct sass_origin origin_of(const struct tracer *tracer, const struct sass_instruction *instruction)
{
    struct sass_address address;
    struct sass_origin origin = {0};
    if (instruction->opcode.role != ROLE_ACCESS) {
        for (unsigned i = 0; i < CG_COUNT(origin.copies); i++)
            origin.copies[i] = operand_copy(tracer, instruction->operands[cg_min(i, 2)], i == 3);
        return origin;
    }
    sass_decode_address(&address, instruction->word, 0, tracer->function->source->family);
    origin.is_rounded = register_tag(tracer, address.base).is_rounded;
    for (unsigned word = 0; word < 2; word++)
        origin.copies[2 + word] =
            register_tag(tracer, (address.uniform == SASS_URZ ? address.base : address.uniform) + word).copy;
    struct tag tag =
        address.has_wide_base && address.base != SASS_RZ ? register_tag(tracer, address.base + 1U) : integer;
    tag = sum(tag, register_tag(tracer, address.uniform + 1U));
    origin.has_root = tag.kind == KIND_ROOT && sass_is_wide(&address);
    origin.is_given = tag.kind >= KIND_MIXED && tag.sources == FROM_PARAMETER && sass_is_wide(&address);
    origin.may_be_loaded = tag.kind == KIND_MIXED && sass_is_wide(&address);
    if (origin.has_root) {
        origin.bank = tag.root < ROOTS_IN_BANK ? SASS_PARAMETER_BANK : SASS_ADDRESS_BANK;
        origin.offset = (uint16_t)(tag.root % ROOTS_IN_BANK * sizeof(uint64_t));
    }
    return origin;
}

static void trace_block(struct tracer *tracer, const struct sass_block *block, struct sass_origin *origins)
{
    for (size_t i = 0; i < CG_COUNT(tracer->versions); i++)
        tracer->versions[i] = ++tracer->clock;
    for (uint32_t index = block->first; index < block->end; index++) {
        const struct sass_instruction *instruction = &tracer->function->instructions[index];
        unsigned predicate = instruction->guard & ~SASS_NOT;
        tracer->guard = predicate == SASS_TRUE ? 0 : tracer->versions[predicate] << 4 | instruction->guard;
        if (instruction->opcode.role >= ROLE_MOVE && instruction->opcode.role <= ROLE_ACCESS)
            origins[index] = origin_of(tracer, instruction);
        step(tracer, instruction);
    }
}

static bool pass_on(struct tag *to, const struct tracer *tracer)
{
    const struct tag *from = tracer->tags;
    bool has_changed = false;
    for (size_t reg = 0; reg < tracer->tag_count; reg++) {
        if (memcmp(&to[reg], &from[reg], sizeof(struct tag)) == 0 || from[reg].kind == KIND_UNSET)
            continue;
        struct tag joined = join(to[reg], from[reg]);
        has_changed |= memcmp(&joined, &to[reg], sizeof joined) != 0;
        to[reg] = joined;
    }
    return has_changed;
}

/* A 64-bit division is a subroutine, and is common in an index. So a result has only the sources that have reached a
 * return in its register, which include those that the caller left there. */
static void return_from_call(struct tracer *tracer)
{
    const struct sass_set *writes = &tracer->function->subroutine_writes;
    for (unsigned reg = 0; reg < tracer->tag_count; reg++) {
        if (reg < SASS_P0 ? !sass_has(writes, reg) : !tracer->slots.change_in_subroutines)
            continue;
        tracer->tags[reg] = join(tracer->tags[reg], mixed);
        tracer->tags[reg].sources = reg < SASS_P0 ? tracer->returned[reg].sources : FROM_ELSEWHERE;
    }
}

struct start {
    bool is_reached, is_stale, makes_call;
};

/* `start_tags` has a row of the tracer's `tag_count` for each block. */
static bool trace_stale_blocks(struct tracer *tracer, struct start *starts, struct tag *start_tags,
                               struct sass_origin *origins)
{
    const struct sass_function *function = tracer->function;
    bool has_traced = false;
    for (size_t i = 0; i < function->blocks.count; i++) {
        if (!starts[i].is_stale)
            continue;
        starts[i].is_stale = false;
        has_traced = true;
        memcpy(tracer->tags, &start_tags[i * tracer->tag_count], tracer->tag_count * sizeof(struct tag));
        const struct sass_block *block = &function->blocks.items[i];
        trace_block(tracer, block, origins);
        if (function->instructions[block->end - 1].opcode.role == ROLE_RETURN && pass_on(tracer->returned, tracer))
            for (size_t caller = 0; caller < function->blocks.count; caller++)
                starts[caller].is_stale |= starts[caller].makes_call;
        SASS_EACH_EDGE (edge, function, block) {
            struct start *next = &starts[edge->to];
            /* That edge is its block's last. */
            if (edge->is_after_call)
                return_from_call(tracer);
            starts[i].makes_call |= edge->is_after_call;
            next->is_stale |= pass_on(&start_tags[edge->to * tracer->tag_count], tracer) || !next->is_reached;
            next->is_reached = true;
        }
    }
    return has_traced;
}

struct sass_origin *sass_find_origins(const struct sass_function *function)
{
    struct sass_origin *origins = calloc(function->count, sizeof *origins);
    struct start *starts = calloc(function->blocks.count, sizeof *starts);
    struct tracer *tracer = calloc(1, sizeof *tracer);
    struct sass_slots slots = sass_find_slots(function);
    size_t tag_count = SASS_P0 + slots.count;
    struct tag *start_tags = calloc(function->blocks.count, tag_count * sizeof *start_tags);
    if (origins && starts && tracer && start_tags) {
        tracer->function = function;
        tracer->slots = slots;
        tracer->tag_count = tag_count;
        for (size_t i = 0; i < function->blocks.count; i++) {
            starts[i].is_reached = starts[i].is_stale = i == 0 || !function->blocks.items[i].has_predecessor;
            if (starts[i].is_reached && (i || !function->source->is_kernel))
                for (size_t reg = 0; reg < tag_count; reg++)
                    start_tags[i * tag_count + reg] = mixed;
        }
        while (trace_stale_blocks(tracer, starts, start_tags, origins))
            continue;
    } else {
        free(origins);
        origins = NULL;
    }
    free(start_tags);
    free(starts);
    free(tracer);
    return origins;
}
