#include "libguard/modules/cubin_sources.h"

#include "libguard/image/cubin.h"
#include "libguard/image/fatbin.h"
#include "libguard/image/host_file.h"
#include "libguard/modules/cache.h"
#include "libguard/modules/modules.h"
#include "libguard/support/map.h"
#include "libguard/support/mapped_file.h"

#define MEMORY_LIMIT (128 << 20) /* past this, the oldest entries go */

struct entry {
    struct entry *newer;
    struct cg_key key;
    struct cg_text units;
    bool on_disk;
};

/* Only the thread that uses the linker's handle touches one. */
struct link {
    struct cg_ptxas_options options;
    struct cg_text units; /* `failed` once an input was of no kind that we can link again */
};

/* Under the modules' lock. */
static struct cg_map entries, links;
static struct entry *oldest, *newest;
static size_t memory_used;

/* A buffer may be longer than the cubin in it, and a load gives no length. */
static bool key_of_cubin(struct cg_bytes bytes, struct cg_key *key)
{
    struct cg_cubin cubin;
    if (!cg_cubin_open(&cubin, bytes))
        return false;
    *key = cg_key_of(cg_bytes_slice(bytes, 0, cg_elf_extent(&cubin.elf)));
    key->low |= 1; /* a map's key can't be 0 */
    return true;
}

static void free_entry(struct entry *entry)
{
    cg_text_free(&entry->units);
    free(entry);
}

static void drop_oldest(void)
{
    struct entry *dropped = oldest;
    oldest = dropped->newer;
    memory_used -= dropped->units.capacity;
    cg_map_remove(&entries, dropped->key.low);
    free_entry(dropped);
}

static void remember(struct cg_bytes cubin, const struct cg_text *units)
{
    struct entry *entry = units->failed ? NULL : calloc(1, sizeof *entry);
    if (!entry)
        return;
    cg_write_bytes(&entry->units, cg_bytes_of_text(units));
    bool whole = !entry->units.failed && key_of_cubin(cubin, &entry->key);

    cg_modules_lock();
    bool added = whole && !cg_map_get(&entries, entry->key.low) && cg_map_put(&entries, entry->key.low, entry);
    if (added) {
        *(oldest ? &newest->newer : &oldest) = entry;
        newest = entry;
        memory_used += entry->units.capacity;
        while (memory_used > MEMORY_LIMIT && oldest != newest)
            drop_oldest();
    }
    cg_modules_unlock();
    if (!added)
        free_entry(entry);
}

bool cg_sources_find(struct cg_bytes cubin, struct cg_text *units)
{
    struct cg_key key;
    if (!key_of_cubin(cubin, &key))
        return false;
    size_t start = units->length;

    cg_modules_lock();
    struct entry *entry = cg_map_get(&entries, key.low);
    bool found = entry && entry->key.high == key.high;
    bool needs_storing = found && !entry->on_disk;
    if (found) {
        cg_write_bytes(units, cg_bytes_of_text(&entry->units));
        entry->on_disk = true;
    }
    cg_modules_unlock();

    if (!found)
        return cg_cache_get(key, units);
    if (needs_storing && !units->failed)
        cg_cache_put(key, cg_bytes_from(cg_bytes_of_text(units), start));
    return !units->failed;
}

static void write_ptx(struct cg_text *units, struct cg_bytes ptx, const struct cg_ptxas_options *options)
{
    struct cg_fatbin_entry entry = {.kind = CG_ENTRY_PTX,
                                    .target = cg_ptx_target(ptx),
                                    .payload = cg_bytes_before_nul(ptx),
                                    .options = cg_bytes_of_string(options->text)};
    units->failed |= entry.target.arch == 0;
    cg_fatbin_write(units, &entry, 1);
}

void cg_sources_note_compiled(struct cg_bytes cubin, struct cg_bytes ptx)
{
    struct cg_cubin opened;
    if (!cg_cubin_open(&opened, cubin))
        return;
    struct cg_ptxas_options options = {0};
    cg_cubin_options(&opened, 0, &options);
    struct cg_text units = {0};
    write_ptx(&units, ptx, &options);
    remember(cubin, &units);
    cg_text_free(&units);
}

static struct link *link_of(const void *handle)
{
    cg_modules_lock();
    struct link *link = handle ? cg_map_get(&links, (uintptr_t)handle) : NULL;
    cg_modules_unlock();
    return link;
}

void cg_sources_link_begin(const void *handle, const struct cg_ptxas_options *options)
{
    cg_sources_link_end(handle);
    struct link *link = handle ? calloc(1, sizeof *link) : NULL;
    if (!link)
        return;
    link->options = *options;
    cg_ptxas_options_add_flag(&link->options, "compile-only");
    cg_modules_lock();
    bool added = cg_map_put(&links, (uintptr_t)handle, link);
    cg_modules_unlock();
    if (!added)
        free(link);
}

static void add_code(struct link *link, struct cg_bytes code, const struct cg_ptxas_options *options)
{
    struct cg_cubin cubin;
    if (cg_fatbin_at(code).data) {
        cg_write_bytes(&link->units, cg_fatbin_at(code));
    } else if (!cg_cubin_open(&cubin, code)) {
        struct cg_ptxas_options both = link->options;
        cg_ptxas_options_add(&both, cg_bytes_of_string(options->text));
        write_ptx(&link->units, code, &both);
    } else if (!cg_sources_find(code, &link->units)) {
        struct cg_fatbin_entry entry = {.kind = CG_ENTRY_CUBIN, .target.arch = cubin.arch, .payload = code};
        cg_fatbin_write(&link->units, &entry, 1);
    }
}

void cg_sources_link_add(const void *handle, struct cg_bytes input, const struct cg_ptxas_options *options)
{
    struct link *link = link_of(handle);
    if (!link)
        return;
    cg_images images = {0};
    link->units.failed |= cg_images_in_file(input, &images) != CG_SKIP_NONE;
    CG_VECTOR_EACH (image, &images) {
        if (image->is_vendor)
            link->units.failed = true;
        else
            add_code(link, image->code, options);
    }
    cg_images_free(&images);
}

void cg_sources_link_add_file(const void *handle, const char *path, const struct cg_ptxas_options *options)
{
    struct cg_bytes file = cg_map_file(path);
    cg_sources_link_add(handle, file, options);
    cg_unmap_file(file);
}

void cg_sources_link_complete(const void *handle, struct cg_bytes cubin)
{
    const struct link *link = link_of(handle);
    if (link)
        remember(cubin, &link->units);
}

void cg_sources_link_end(const void *handle)
{
    cg_modules_lock();
    struct link *link = handle ? cg_map_remove(&links, (uintptr_t)handle) : NULL;
    cg_modules_unlock();
    if (link)
        cg_text_free(&link->units);
    free(link);
}
