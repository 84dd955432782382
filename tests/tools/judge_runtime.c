/* Prints whether a program could read the errors of the static CUDA runtime that holds an address of its file. */
#include "libguard/image/error_readers.h"
#include "libguard/support/mapped_file.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct cg_elf file;
    if (argc != 3 || !cg_elf_open(&file, cg_map_file(argv[1]))) {
        (void)fputs("usage: judge_runtime ELF-FILE HEX-ADDRESS\n", stderr);
        return 2;
    }
    puts(cg_is_in_unread_runtime(&file, strtoull(argv[2], NULL, 16)) ? "unread" : "may be read");
    return 0;
}
