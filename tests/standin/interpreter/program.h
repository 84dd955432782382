/* A small PTX interpreter. It shares no code with the rewriter, whose output it is there to judge. */
#pragma once

#include "libguard/support/map.h"
#include "libguard/support/vector.h"
#include "tests/standin/driver/api.h"

#define CONSTANT_BANK_SIZE 65536U
#define MAX_OPERANDS 64

enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_CONST, SPACE_PARAM };

enum type_class { TYPE_NONE, TYPE_UNSIGNED, TYPE_SIGNED, TYPE_FLOAT, TYPE_UNSUPPORTED };

struct type {
    uint8_t class, bits;
};

enum symbol_kind { SYMBOL_LABEL, SYMBOL_REGISTER, SYMBOL_VARIABLE, SYMBOL_FUNCTION };

struct symbol {
    const char *name; /* kept only outside functions */
    enum symbol_kind kind;
    enum space space; /* a device function's parameters are local */
    bool defined, used, weak;
    unsigned bits; /* of a register */
    /* A label's instruction, a register's slot, a shared variable's number, or another variable's offset. */
    uint64_t place;
    uint64_t size, alignment;
    struct function *function;
};

enum operand_kind { OPERAND_NUMBER, OPERAND_REGISTER, OPERAND_SYMBOL, OPERAND_SPECIAL, OPERAND_SINK, OPERAND_LIST };

/* Brackets leave no trace: [%rd1 + 4] is a register with an addend. */
struct operand {
    uint8_t kind, bits;
    bool negated, generic;
    uint32_t index; /* a register's slot, a special register's number, or a list's length */
    uint64_t addend;
    union {
        const struct symbol *symbol;
        const struct operand *items;
    };
};

// clang-format off
#define EACH_MODIFIER(X)                                                                                              \
    X(lo) X(hi) X(wide) X(sat) X(to) X(cc) X(rni) X(rzi) X(rmi) X(rpi) X(and) X(or) X(xor) X(add) X(min) X(max) X(inc) \
    X(dec) X(cas) X(exch) X(popc) X(all) X(any) X(uni) X(ballot) X(up) X(down) X(bfly) X(l) X(clamp) X(shiftamt)       \
    X(red) X(warp) X(arrive) X(bulk) X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu)       \
    X(gtu) X(geu) X(num) X(nan)
// clang-format on

#define MODIFIER_ENUMERATOR(word) MODIFIER_##word,
enum modifier { EACH_MODIFIER(MODIFIER_ENUMERATOR) };
#define HAS(instruction, word) ((instruction)->modifiers >> MODIFIER_##word & 1)

struct thread;
struct instruction;

/* The values of an instruction's sources, extended by its last type. */
struct sources {
    const struct instruction *instruction;
    struct type type;
    uint64_t a, b, c, d;
};

/* Has one of the two functions. */
struct opcode {
    const char *name;
    void (*execute)(struct thread *thread, const struct instruction *instruction);
    uint64_t (*compute)(const struct sources *in);
};

struct instruction {
    const struct opcode *opcode; /* NULL if unsupported, which is an error only if it is reached */
    const struct operand *guard, *operands;
    uint64_t modifiers;
    uint32_t line;
    struct type type, source_type; /* the first and the last that it names */
    uint8_t space, operand_count;
};

struct function {
    struct symbol *symbol;
    bool is_kernel;
    CG_VECTOR(struct symbol *) parameters, results, references;
    CG_VECTOR(struct instruction) code;
    uint32_t register_count, frame_size, argument_size;
    unsigned most_threads, most_registers; /* 0 if not stated */
    struct routine *routine;               /* NULL unless it is machine code */
};

struct initial_value {
    const struct symbol *variable;
    uint64_t offset;
    unsigned size, shift;
    struct operand value;
};

struct program {
    CG_VECTOR(struct symbol *) symbols; /* those outside functions */
    CG_VECTOR(struct function *) functions;
    CG_VECTOR(struct initial_value) initial_values;
    CG_VECTOR(void *) allocations;
    uint64_t global_size, constant_size, shared_count;
    const struct cubin *cubin; /* NULL unless it is machine code */
    char error[160];           /* empty if it parsed */
};

/* Links one or more units, each of which ends in NUL. */
struct program *program_parse(const char *units, size_t size);
void program_free(struct program *program);
const struct symbol *program_find(const struct program *program, const char *name);

/* A program with memory for its variables. */
struct instance {
    const struct program *program;
    uint64_t globals, constants;
    uint8_t *image; /* the cubin, relocated */
};

void instance_initialise(const struct instance *instance);
/* Of a global or constant variable, as the host sees it. */
uint64_t variable_address(const struct instance *instance, const struct symbol *variable);
uint64_t static_shared_size(const struct program *program, const struct function *kernel);

struct grid {
    struct instance instance;
    const struct function *kernel;
    unsigned blocks[3], threads[3], dynamic_shared_size;
    unsigned devices; /* whose memory it may touch */
    void *arguments;
};

/* Runs the blocks one after another, and returns the first fault. */
CUresult grid_run(const struct grid *grid);
