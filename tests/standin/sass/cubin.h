/* An interpreter of sm_90 machine code. It shares no code with the patcher, whose output it is there to judge. */
#pragma once

#include "tests/standin/interpreter/program.h"

#include <elf.h>

/* Where the parameters start in constant bank 0. */
#define FIRST_PARAMETER 0x210U
#define RESERVED_SHARED 1024U
#define INSTRUCTION_SIZE 16U
/* An instruction's address is this plus its offset in the file. */
#define CODE_BASE 0x310000000000ULL

/* The addresses of the functions that the driver supplies. */
enum system_call { SYSTEM_PRINTF = 0x10, SYSTEM_ASSERT = 0x20, SYSTEM_OTHER = 0x30 };

struct cubin {
    uint8_t *bytes;
    size_t size, section_count, symbol_count;
    const Elf64_Shdr *sections;
    const Elf64_Sym *symbols;
    const char *section_names, *symbol_names;
};

struct routine {
    const Elf64_Shdr *text, *banks[5];
    uint32_t registers, stack_size, shared_size;
};

/* A failed check makes a complaint, and false. */
bool cubin_holds(bool condition, const char *name, const char *problem);
#define EXPECT(condition, name, problem)       \
    do {                                       \
        if (!(condition)) {                    \
            cubin_holds(false, name, problem); \
            return false;                      \
        }                                      \
    } while (0)

bool is_sm90_cubin(const void *image);
size_t cubin_size(const void *image);
/* Fills in the rest from the bytes and their size. False if the ELF contradicts itself. */
bool cubin_open(struct cubin *cubin);
/* NULL if there is none by that name, which is in two parts. */
const Elf64_Shdr *cubin_section(const struct cubin *cubin, const char *prefix, const char *rest);

/* Takes over the bytes. */
CUresult cubin_load(struct program **program, void *bytes, size_t size);
/* Where a section of global variables starts among all of them. */
uint64_t cubin_global_place(const struct cubin *cubin, const Elf64_Shdr *section);
/* Gives the instance its relocated image, and its variables their values. */
void cubin_initialise(struct instance *instance);
/* Runs the blocks one after another, and returns the first fault. */
CUresult cubin_run(const struct grid *grid);
