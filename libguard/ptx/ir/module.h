/* What is known about the top level of a PTX module: its names, variables, functions and source files. */
#pragma once

#include "libguard/ptx/ir/job.h"
#include "libguard/ptx/ir/opcodes.h"

/* Each distinct word of the text, with what it stands for at the place being parsed. */
struct ptx_name {
    const char *text;
    uint32_t length, hash;
    uint32_t binding;          /* the innermost declaration of this very name */
    uint32_t numbered_binding; /* the innermost declaration of name<N> */
    uint32_t definition;       /* the function of this name */
    const struct ptx_opcode *opcode;
    ptx_indices debug_offsets; /* for a stack frame: where its variables start, by the debug information */
    bool is_called;            /* for a function: this module calls it by name */
    bool has_unchanged_caller; /* for a function: one that calls it could not be rewritten */
    bool escapes;              /* for a variable: its address may be in memory, or in another function */
    bool address_taken;        /* for a function: it is used other than by a direct call */
};

enum ptx_sizing { SIZE_KNOWN, SIZE_UNKNOWN, SIZE_DYNAMIC_SHARED };

/* A variable, a parameter, a register, or a family of numbered registers. */
struct ptx_declaration {
    uint32_t name;
    uint32_t serial;   /* never repeats in a module */
    uint32_t shadowed; /* the declaration that the name had before */
    uint32_t numbered; /* the N of name<N>, else 0 */
    uint32_t depth;    /* 0 in the module, 1 in a function's body and parameters */
    bool is_register;
    bool is_pointer; /* a parameter marked .ptr */
    bool is_array;
    bool is_managed;
    bool is_always_in_scope; /* its name can be used anywhere in the function */
    enum ptx_space space;
    enum ptx_sizing sizing;
    struct ptx_type type;
    uint32_t alignment;
    uint64_t size;
};

/* The parameter or variable that a function's result is always an offset from; see analysis/results.c. */
struct ptx_result_root {
    enum { RESULT_UNKNOWN, RESULT_PARAMETER, RESULT_VARIABLE } kind;
    uint32_t index;          /* the parameter's number, or the variable's among the module's declarations */
    bool is_word_arithmetic; /* as in struct ptx_origin */
};

/* A function's prototype or definition. Positions are byte offsets in the input. */
struct ptx_definition {
    uint32_t name;
    bool is_kernel, is_exported, is_weak, has_body;
    bool has_own_shared;  /* its body declares shared memory */
    bool has_own_globals; /* or global or constant variables */
    uint32_t first;       /* where its linkage starts */
    uint32_t name_end;
    uint32_t start, line;    /* just after .entry or .func */
    uint32_t parameters_end; /* the offset of the closing parenthesis, or PTX_NONE */
    uint32_t body;           /* the opening brace */
    uint32_t end;            /* just after the closing brace */
    uint32_t max_threads[3]; /* in each dimension of a block, by .maxntid or .reqntid; 0 if not stated */
    uint32_t max_registers;  /* by .maxnreg, or 0 */
    struct ptx_span maxnreg; /* that directive */
    uint32_t parameter_count;
    uint64_t pointer_sized_parameters; /* a bit for each of the first 64 parameters that could hold a pointer */
    bool takes_varying_arguments;
    bool has_pointer_sized_result; /* it could return a pointer */
    uint32_t declarations_before;  /* how many of the module's declarations come before it */
    struct ptx_result_root result_root;
    ptx_indices callees;    /* the names of the functions that it calls directly */
    uint32_t address_count; /* its operands in brackets, other than parameters */
    bool has_call, has_setmaxnreg, has_trap;
    bool is_excluded;     /* a kernel that the caller doesn't want checked */
    bool has_failed;      /* it could not be rewritten, so it is copied as it is */
    uint8_t reached_from; /* see analysis/call_graph.h */
};

struct ptx_file {
    uint64_t number;
    const char *path;
    bool is_library; /* a header of the toolkit, the compiler or a framework, rather than the user's own code */
    bool is_portability_layer;
};

struct ptx_source_line {
    uint32_t file;                   /* index into the module's files */
    uint32_t line;                   /* 0 if unknown */
    uint32_t layer_file, layer_line; /* the innermost of its inlined calls that is in a portability layer, if any */
};

struct ptx_module {
    struct ptx_job *job;
    PTX_LIST(struct ptx_name) names;
    uint32_t *name_slots, name_slot_count;
    PTX_LIST(struct ptx_declaration) declarations; /* those in scope, outermost first */
    PTX_LIST(struct ptx_definition) definitions;
    PTX_LIST(struct ptx_file) files; /* by rising number */
    uint32_t declaration_count;
    uint32_t header_end;
    bool states_address_size;
    struct ptx_span version;
    unsigned isa; /* that version, such as 83 */
    bool is_debug;
    bool has_texture_references;
    bool is_searched_for_writers, has_other_writers; /* of shared memory; see checks/fills.c */
    bool rounds_to_words;   /* under -G: some function masks a value as an emulated small atomic does */
    bool takes_frequencies; /* the output may have frequency pragmas, which tell ptxas how often a block runs */
};

/* Both return the word's index in `names`, and add it if it is new. */
uint32_t ptx_intern(struct ptx_module *module, const char *text, size_t length);
uint32_t ptx_intern_span(struct ptx_module *module, struct ptx_span span);
/* PTX_NONE if the text has no such word so far. */
uint32_t ptx_find_name(const struct ptx_module *module, const char *text, size_t length);
