/*
 * Prints what the decoder makes of each instruction in a cubin, for comparing with nvdisasm:
 *
 *   SECTION OFFSET known|unknown READS WRITES SURE_WRITES [ADDRESS ...]
 */
#include "libguard/image/cubin.h"
#include "libguard/sass/decode.h"
#include "libguard/support/mapped_file.h"

#include <stdio.h>
#include <string.h>

static void print_set(const struct sass_set *set)
{
    putchar(' ');
    for (size_t i = CG_COUNT(set->words); i--;)
        printf("%016llx", (unsigned long long)set->words[i]);
}

static void print_instruction(sass_word word, const struct sass_family *family)
{
    struct sass_instruction instruction;
    sass_decode(&instruction, word, family);
    printf(instruction.opcode.role ? " known" : " unknown");
    print_set(&instruction.reads);
    print_set(&instruction.writes);
    print_set(&instruction.sure_writes);
    struct sass_address address;
    for (unsigned nth = 0; sass_decode_address(&address, word, nth, family); nth++)
        printf(" %u,%d,%u,%u,%d,%u", address.base, address.has_wide_base, address.shift, address.uniform - SASS_UR0,
               address.offset, address.size);
    putchar('\n');
}

int main(int count, char **arguments)
{
    struct cg_cubin cubin;
    if (count != 2 || !cg_cubin_open(&cubin, cg_map_file(arguments[1])) || !sass_family_of(cubin.arch)) {
        fputs("usage: decode_sass CUBIN, for sm_75 to sm_90\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < cubin.elf.section_count; i++) {
        struct cg_section section = cg_elf_section(&cubin.elf, i);
        for (size_t at = 0; section.header.sh_flags & SHF_EXECINSTR && at + SASS_WORD_BYTES <= section.bytes.size;
             at += SASS_WORD_BYTES) {
            sass_word word;
            memcpy(&word, section.bytes.data + at, sizeof word);
            printf("%s %zx", section.name, at);
            print_instruction(word, sass_family_of(cubin.arch));
        }
    }
    return 0;
}
