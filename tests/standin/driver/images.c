/* Finds the PTX to run for an image, and links. "Machine code" is PTX in a container that cudaguard doesn't know. */
#include "tests/standin/driver/modules.h"

#include <elf.h>
#include <lz4.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#define WRAPPER_MAGIC 0x466243b1U
#define FATBIN_MAGIC 0xba55ed50U
#define CONTAINER_MAGIC 0x4e49537fU
#define FATBIN_KIND_PTX 1
#define FATBIN_KIND_ELF 2
#define FATBIN_LZ4 0x2000U
#define FATBIN_ZSTD 0x8000U

struct wrapper {
    uint32_t magic, version;
    const void *image;
    const void *const *units;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, options, ptx_version, arch, name_offset, name_size;
    uint64_t flags, unused, plain_size;
};

struct container {
    uint32_t magic, size;
};

struct CUlinkState_st {
    struct cg_text units, output;
    unsigned option_count;
    CUjit_option *options;
    void **values;
};

#define READ(type, bytes) (*(type *)memcpy(&(type){0}, bytes, sizeof(type)))

static void append_container(struct cg_text *image, const char *units, size_t size)
{
    cg_text_append(image, (const char *)&(struct container){CONTAINER_MAGIC, (uint32_t)size}, sizeof(struct container));
    cg_text_append(image, units, size);
}

static struct cg_text machine_code_of(const char *units, size_t size)
{
    struct cg_text image = {0};
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_EXEC,
                         .e_machine = EM_CUDA,
                         .e_version = EV_CURRENT,
                         .e_flags = COMPUTE_MAJOR * 10,
                         .e_ehsize = sizeof header,
                         .e_shoff = cg_round_up(sizeof header + sizeof(struct container) + size, 8),
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = 2,
                         .e_shstrndx = 1};
    Elf64_Shdr sections[] = {{0}, {.sh_type = SHT_STRTAB, .sh_offset = header.e_shoff, .sh_size = 1}};
    cg_text_append(&image, (const char *)&header, sizeof header);
    append_container(&image, units, size);
    cg_text_append(&image, (const char *)sections, header.e_shoff - image.length);
    cg_text_append(&image, (const char *)sections, sizeof sections);
    MUST(!image.failed);
    return image;
}

void *standin_machine_code(const char *ptx, size_t *size)
{
    struct cg_text image = machine_code_of(ptx, strlen(ptx) + 1);
    GIVE(size, image.length);
    return image.data;
}

static void append_lines(struct cg_text *units, const char *lines, size_t size)
{
    for (size_t at = 0; at < size; at += strnlen(lines + at, size - at) + 1)
        cg_text_printf(units, "%.*s\n", (int)(size - at), lines + at);
    cg_text_append(units, "", 1);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Real machine code runs as the PTX in its debug sections. Without any, its kernels do nothing. */
static void cubin_units(const char *image, struct cg_text *units)
{
    Elf64_Ehdr header = READ(Elf64_Ehdr, image);
    const char *sections = image + header.e_shoff;
    const char *names = image + READ(Elf64_Shdr, sections + header.e_shstrndx * sizeof(Elf64_Shdr)).sh_offset;
    struct cg_text empty_kernels = {0};
    size_t before = units->length;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = READ(Elf64_Shdr, sections + i * sizeof section);
        const char *name = names + section.sh_name;
        if (starts_with(name, ".nv_debug_ptx_txt"))
            append_lines(units, image + section.sh_offset, section.sh_size);
        else if (starts_with(name, ".text."))
            cg_text_printf(&empty_kernels, ".entry %s() {}\n", name + strlen(".text."));
    }
    if (units->length == before)
        cg_text_printf(units, ".version 8.0\n%s%c", cg_text_string(&empty_kernels), '\0');
    cg_text_free(&empty_kernels);
}

static char *unpack_entry(const char *at)
{
    struct fatbin_entry entry = READ(struct fatbin_entry, at);
    const char *payload = at + entry.header_size;
    char *plain = new_bytes(cg_max(entry.plain_size, entry.size) + 1);
    if (entry.flags & FATBIN_ZSTD)
        ZSTD_decompress(plain, entry.plain_size, payload, entry.compressed_size);
    else if (entry.flags & FATBIN_LZ4)
        LZ4_decompress_safe(payload, plain, (int)entry.compressed_size, (int)entry.plain_size);
    else
        memcpy(plain, payload, entry.size);
    return plain;
}

static CUresult entry_units(const char *at, struct cg_text *units)
{
    char *plain = unpack_entry(at);
    CUresult result = image_units(plain, units);
    free(plain);
    return result;
}

static CUresult fatbin_units(const char *image, struct cg_text *units)
{
    struct fatbin_header header = READ(struct fatbin_header, image);
    const char *chosen = NULL;
    for (const char *at = image + header.header_size; at < image + header.header_size + header.size;) {
        struct fatbin_entry entry = READ(struct fatbin_entry, at);
        if (entry.header_size < sizeof entry)
            return CUDA_ERROR_INVALID_IMAGE;
        if ((entry.kind == FATBIN_KIND_PTX && entry.arch <= COMPUTE_MAJOR * 10) ||
            (entry.kind == FATBIN_KIND_ELF && entry.arch == COMPUTE_MAJOR * 10 && !chosen))
            chosen = at;
        at += entry.header_size + entry.size;
    }
    return chosen ? entry_units(chosen, units) : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static CUresult wrapper_units(struct wrapper wrapper, struct cg_text *units)
{
    if (wrapper.version == 1 || !wrapper.units || !*wrapper.units)
        return image_units(wrapper.image, units);
    for (const void *const *unit = wrapper.units; *unit; unit++)
        TRY(image_units(*unit, units));
    return CUDA_SUCCESS;
}

static uint32_t magic_of(const char *bytes)
{
    return strnlen(bytes, sizeof(uint32_t)) == sizeof(uint32_t) ? READ(uint32_t, bytes) : 0;
}

static bool runs_as_machine_code(const char *bytes)
{
    return starts_with(bytes, ELFMAG) && READ(uint32_t, bytes + sizeof(Elf64_Ehdr)) != CONTAINER_MAGIC &&
           is_sm90_cubin(bytes);
}

void *image_cubin(const void *image, size_t *size)
{
    const char *bytes = image;
    static const char patched[] = "__cudaguard_state_";
    if (!image || (!setting("STANDIN_MACHINE_CODE", 0) &&
                   !(runs_as_machine_code(bytes) && memmem(bytes, cubin_size(bytes), patched, strlen(patched)))))
        return NULL;
    if (magic_of(bytes) == WRAPPER_MAGIC)
        return image_cubin(READ(struct wrapper, bytes).image, size);
    if (runs_as_machine_code(bytes)) {
        *size = cubin_size(bytes);
        return copy_bytes(bytes, *size);
    }
    if (magic_of(bytes) != FATBIN_MAGIC)
        return NULL;
    struct fatbin_header header = READ(struct fatbin_header, bytes);
    for (const char *at = bytes + header.header_size; at < bytes + header.header_size + header.size;) {
        struct fatbin_entry entry = READ(struct fatbin_entry, at);
        if (entry.header_size < sizeof entry)
            return NULL;
        char *plain = entry.kind == FATBIN_KIND_ELF && entry.arch == COMPUTE_MAJOR * 10 ? unpack_entry(at) : NULL;
        *size = entry.flags & (FATBIN_ZSTD | FATBIN_LZ4) ? entry.plain_size : entry.size;
        if (plain && runs_as_machine_code(plain))
            return plain;
        free(plain);
        at += entry.header_size + entry.size;
    }
    return NULL;
}

CUresult image_units(const void *image, struct cg_text *units)
{
    const char *bytes = image;
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    uint32_t magic = magic_of(bytes);
    if (magic == WRAPPER_MAGIC)
        return wrapper_units(READ(struct wrapper, bytes), units);
    if (magic == FATBIN_MAGIC)
        return fatbin_units(bytes, units);
    if (starts_with(bytes, ELFMAG) && READ(uint32_t, bytes + sizeof(Elf64_Ehdr)) == CONTAINER_MAGIC)
        return image_units(bytes + sizeof(Elf64_Ehdr), units);
    if (starts_with(bytes, ELFMAG))
        cubin_units(bytes, units);
    else if (magic == CONTAINER_MAGIC)
        cg_text_append(units, bytes + sizeof(struct container), READ(struct container, bytes).size);
    else if (strstr(bytes, ".version"))
        cg_text_append(units, bytes, strlen(bytes) + 1);
    else
        return CUDA_ERROR_INVALID_IMAGE;
    return CUDA_SUCCESS;
}

static void dump(const struct cg_text *units)
{
    static unsigned dumped;
    const char *prefix = getenv("STANDIN_DUMP");
    for (size_t at = 0; prefix && at < units->length; at += strlen(units->data + at) + 1) {
        struct cg_text path = {0};
        cg_text_printf(&path, "%s%u.ptx", prefix, ++dumped);
        FILE *file = fopen(cg_text_string(&path), "we");
        MUST(file && fputs(units->data + at, file) >= 0 && fclose(file) == 0);
        cg_text_free(&path);
    }
}

static void *option_value(CUjit_option wanted, unsigned count, const CUjit_option *options, void **values)
{
    for (unsigned i = 0; values && i < count; i++)
        if (options[i] == wanted)
            return values[i];
    return NULL;
}

CUresult units_parse(struct program **program, const struct cg_text *units, unsigned option_count,
                     const CUjit_option *options, void **values)
{
    MUST(!units->failed);
    dump(units);
    *program = program_parse(units->data, units->length);
    if (!*(*program)->error)
        return CUDA_SUCCESS;
    char *log = option_value(CU_JIT_ERROR_LOG_BUFFER, option_count, options, values);
    unsigned size = (uintptr_t)option_value(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, option_count, options, values);
    if (log)
        (void)snprintf(log, size, "%s", (*program)->error);
    (void)fprintf(stderr, "standin: PTX refused: %s\n", (*program)->error);
    program_free(*program);
    return CUDA_ERROR_INVALID_PTX;
}

CUresult read_image_file(const char *path, struct cg_text *contents)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char piece[BUFSIZ];
    for (size_t size = 0; (size = fread(piece, 1, sizeof piece, file)) > 0;)
        cg_text_append(contents, piece, size);
    (void)fclose(file);
    return CUDA_SUCCESS;
}

/* NVRTC asks for the driver's cache of machine code, and does without. */
API(cuGetExportTable, , 3000, NEEDS_INIT, (const void **)table, (const CUuuid *)id)
{
    *table = NULL;
    return CUDA_ERROR_NOT_FOUND;
}

API(cuLinkCreate, _v2, 6050, NEEDS_CONTEXT, (unsigned)count, (CUjit_option *)options, (void **)values,
    (CUlinkState *)link)
{
    *link = handle_new(HANDLE_LINK, sizeof **link);
    (*link)->option_count = count;
    (*link)->options = count ? copy_bytes(options, count * sizeof *options) : NULL;
    (*link)->values = values;
    return CUDA_SUCCESS;
}

API(cuLinkAddData, _v2, 6050, NEEDS_INIT, (CUlinkState)link, (CUjitInputType)type, (void *)data, (size_t)size,
    (const char *)name, (unsigned)count, (CUjit_option *)options, (void **)values)
{
    struct cg_text terminated = {0};
    TRY(handle_require(HANDLE_LINK, link));
    cg_text_append(&terminated, data, size);
    CUresult result = image_units(terminated.data, &link->units);
    cg_text_free(&terminated);
    return result;
}

API(cuLinkAddFile, _v2, 6050, NEEDS_INIT, (CUlinkState)link, (CUjitInputType)type, (const char *)path, (unsigned)count,
    (CUjit_option *)options, (void **)values)
{
    struct cg_text contents = {0};
    TRY(read_image_file(path, &contents));
    CUresult result = on_cuLinkAddData_6050(link, type, contents.data, contents.length, path, count, options, values);
    cg_text_free(&contents);
    return result;
}

API(cuLinkComplete, , 5050, NEEDS_INIT, (CUlinkState)link, (void **)image, (size_t *)size)
{
    struct program *program = NULL;
    TRY(handle_require(HANDLE_LINK, link));
    TRY(units_parse(&program, &link->units, link->option_count, link->options, link->values));
    program_free(program);
    cg_text_free(&link->output);
    link->output = machine_code_of(link->units.data, link->units.length);
    GIVE(image, link->output.data);
    GIVE(size, link->output.length);
    return CUDA_SUCCESS;
}

API(cuLinkDestroy, , 5050, NEEDS_INIT, (CUlinkState)link)
{
    TRY(handle_require(HANDLE_LINK, link));
    cg_text_free(&link->units);
    cg_text_free(&link->output);
    free(link->options);
    handle_free(link);
    return CUDA_SUCCESS;
}
