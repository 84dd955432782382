#include "tests/unit/image/fixtures.h"

#include "libguard/support/mapped_file.h"

#include <limits.h>
#include <stdio.h>

struct cg_bytes fixture(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, FIXTURES "/%s", name);
    struct cg_bytes file = cg_map_file(path);
    ck_assert_msg(file.data, "no %s", path);
    return file;
}

struct cg_fatbin_entry ptx_entry(unsigned arch, char variant, const char *text)
{
    return (struct cg_fatbin_entry){
        .kind = CG_ENTRY_PTX, .target = {arch, variant}, .payload = cg_bytes_of_string(text)};
}

struct cg_fatbin_entry cubin_entry(unsigned arch, struct cg_bytes cubin)
{
    return (struct cg_fatbin_entry){.kind = CG_ENTRY_CUBIN, .target.arch = arch, .payload = cubin};
}

struct cg_bytes fatbin_of(const struct cg_fatbin_entry *entries, size_t count)
{
    static struct cg_text made[16];
    static size_t used;
    struct cg_text *text = &made[used++ % CG_COUNT(made)];
    cg_text_free(text);
    cg_fatbin_write(text, entries, count);
    return cg_bytes_of_text(text);
}

bool contains(struct cg_bytes bytes, const char *text)
{
    return bytes.data && memmem(bytes.data, bytes.size, text, strlen(text));
}
