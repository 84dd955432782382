/* extract_ptx FILE FOLDER: writes each PTX entry of FILE to FOLDER/<number>.ptx. */
#include "libguard/image/fatbin.h"
#include "libguard/image/host_file.h"
#include "libguard/support/mapped_file.h"

#include <limits.h>
#include <stdio.h>

static bool write_entry(const struct cg_fatbin_entry *entry, const char *folder, unsigned number)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%05u.ptx", folder, number);
    struct cg_bytes text;
    void *block;
    FILE *file = cg_entry_expand(entry, &text, &block) == CG_SKIP_NONE ? fopen(path, "we") : NULL;
    bool written = file && fwrite(text.data, 1, text.size, file) == text.size;
    free(block);
    return file && fclose(file) == 0 && written;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: extract_ptx FILE FOLDER\n", stderr);
        return EXIT_FAILURE;
    }
    cg_images images = {0};
    bool failed = cg_images_in_file(cg_map_file(argv[1]), &images) != CG_SKIP_NONE;
    unsigned number = 0;
    CG_VECTOR_EACH (image, &images) {
        struct cg_reader entries = cg_fatbin_entries(image->code);
        for (struct cg_fatbin_entry entry; cg_fatbin_next(&entries, &entry); number++)
            if (entry.kind == CG_ENTRY_PTX)
                failed |= !write_entry(&entry, argv[2], number);
        failed |= entries.failed;
    }
    cg_images_free(&images);
    if (failed)
        fprintf(stderr, "extract_ptx: can't extract all of %s\n", argv[1]);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
