#include "libguard/image/vendor_code.h"

#include "libguard/support/paths.h"

#include <fnmatch.h>
#include <string.h>

/* A name is followed by a dot, or by the hash that auditwheel adds, as in libcublas-1a2b3c4d.so.12. Each name is
 * spelled out, because a user's libcublas_helpers.so must keep its checks. */
#define FILE_NAMES                                                                                                \
    "lib@(cublas?(Lt|Mp)|nvblas|cudnn?(_@(adv|cnn|engines|ext|graph|heuristic|ops)*)|cufft?(w|Mp)|curand|"        \
    "cusolver?(Mg|Mp|_lapack)|cusparse?(Lt)|cutensor?(Mg|Mp)|npp@(c|s|i@(al|cc|dei|f|g|m|st|su|tc))|"             \
    "nvjpeg?(2k)|nvinfer?(_@(builder_resource*|dispatch|lean|plugin|vc_plugin))|nvoptix|nvidia-*|nccl|"           \
    "tensorrt_rtx|nvtiff|cue_ops|cupauliprop|custabilizer|nvperf_@(host|target)|ToolsInjection64|cuda-injection|" \
    "nvshmem_host|cudss|custatevec|cutensornet|cudensitymat|nvcomp|cupti|cufile|nvcuvid|nvimgcodec)?(_static*)[.-]*"

/* How to recognise each library once it has been linked statically. */
static const struct library {
    const char *prefix; /* its public functions are named by this, followed by a capital letter */
    /* The start of a string that it brings along, such as a kernel's name. Unlike symbols, strings survive
     * `strip`. The bar stands for the NUL that ends the previous string, and keeps us from finding this very table. */
    const char *text;
    /* Frameworks such as XLA define stubs with its functions' names, so only the string proves that it is there. */
    bool needs_text;
    /* We have not seen its archive's symbols, so its object files may look just like a user's. */
    bool may_look_like_users;
} libraries[] = {
    {"cublas", "|CUBLAS_LOGINFO_DBG", true, false},
    {"cublasLt", "|CUBLASLT_LOG_LEVEL", true, false},
    {"cufft", "|CUFFT_MULTI_DATABASE_OFF", true, false},
    {"curand", "|_Z13gen_sequenced", true, false},
    {"cusolverDn", "|CUSOLVERDN_LOG_LEVEL", true, false},
    {"cusolverSp", "|CUSPARSE_LOG_LEVEL", true, false},
    {"cusparse", "|CUSPARSE_LOG_LEVEL", true, false},
    {"nppi", "|9NppStatus", false, false},
    {"npps", "|_Z17SignalSourceNaive", false, false},
    {"nvjpeg", "|_ZN6nvjpeg", false, false},
    {"cudnn", "|_ZN5cudnn", true, true},
    {"cusparseLt", "|CUSPARSELT_LOG_LEVEL", false, true},
    {"cutensor", "|CUTENSOR_LOG_LEVEL", false, true},
    {"createInfer", NULL, false, true}, /* TensorRT */
};

bool cg_is_vendor_file_name(const char *path)
{
    return fnmatch(FILE_NAMES, cg_path_last_part(path), FNM_EXTMATCH) == 0;
}

static bool has_vendor_soname(const struct cg_elf *file)
{
    struct cg_bytes dynamic = cg_elf_find_section(file, ".dynamic").bytes;
    for (size_t at = 0; at < dynamic.size; at += sizeof(Elf64_Dyn)) {
        if (cg_bytes_number(dynamic, at, sizeof(Elf64_Sxword)) != DT_SONAME)
            continue;
        struct cg_reader names = {.bytes = cg_elf_find_section(file, ".dynstr").bytes};
        cg_read_bytes(&names, cg_bytes_number(dynamic, at + offsetof(Elf64_Dyn, d_un), sizeof(Elf64_Xword)));
        return cg_is_vendor_file_name(cg_read_string(&names));
    }
    return false;
}

static bool has_text_of(const struct library *library, struct cg_bytes bytes)
{
    char text[64] = "";
    if (!library->text || !bytes.data)
        return false;
    strncat(text + 1, library->text + 1, sizeof text - 2);
    return memmem(bytes.data, bytes.size, text, strlen(library->text));
}

bool cg_has_vendor_text(struct cg_bytes bytes)
{
    for (size_t i = 0; i < CG_COUNT(libraries); i++)
        if (has_text_of(&libraries[i], bytes))
            return true;
    return false;
}

/* cuFFT is compiled for the large data model, which has a section of its own for constants. */
static bool file_has_text_of(const struct library *library, const struct cg_elf *file)
{
    return has_text_of(library, cg_elf_find_section(file, ".lrodata").bytes) ||
           has_text_of(library, cg_elf_find_section(file, ".rodata").bytes);
}

/* A name with a dot, such as cufftCreate.cold, is a fragment that the linker places away from the library's code. */
static bool is_function_of(const struct library *library, const char *name)
{
    if (name[0] != library->prefix[0])
        return false;
    size_t length = strlen(library->prefix);
    return strncmp(name, library->prefix, length) == 0 && name[length] >= 'A' && name[length] <= 'Z' &&
           !strchr(name, '.');
}

/* Sets the share and the range of functions. Returns where the first library begins whose object files may look like
 * a user's, or UINT64_MAX. */
static uint64_t find_libraries(struct cg_vendor_code *code, const struct cg_elf *file)
{
    struct {
        bool found;
        uint64_t first, last;
    } ranges[CG_COUNT(libraries)] = {0};
    for (size_t i = 0; i < file->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(file, i);
        if (ELF64_ST_TYPE(symbol.entry.st_info) != STT_FUNC || symbol.entry.st_shndx == SHN_UNDEF)
            continue;
        for (size_t k = 0; k < CG_COUNT(libraries); k++) {
            if (!is_function_of(&libraries[k], symbol.name))
                continue;
            ranges[k].first = cg_min(ranges[k].found ? ranges[k].first : UINT64_MAX, symbol.entry.st_value);
            ranges[k].last = cg_max(ranges[k].last, symbol.entry.st_value + symbol.entry.st_size);
            ranges[k].found = true;
        }
    }
    uint64_t ambiguous_from = UINT64_MAX;
    for (size_t k = 0; k < CG_COUNT(libraries); k++) {
        if (!ranges[k].found || (libraries[k].needs_text && !file_has_text_of(&libraries[k], file)))
            continue;
        code->share = CG_VENDOR_PART;
        code->first_function = cg_min(code->first_function, ranges[k].first);
        code->last_function = cg_max(code->last_function, ranges[k].last);
        if (libraries[k].may_look_like_users)
            ambiguous_from = cg_min(ambiguous_from, ranges[k].first);
    }
    return ambiguous_from;
}

/* nvcc names the host half of a source file after a temporary file, unless it is told to keep those. NVIDIA keeps
 * them, and builds for many architectures, which gives names such as potrf.compute_120.cudafe1.cpp. libcudadevrt has
 * such a name too, but it is a part of the user's relocatable code, and never stops that from being checked. */
static bool is_users_source(const char *name)
{
    return fnmatch("@(tmpxft_|cuda_device_runtime.)*", name, FNM_EXTMATCH) == 0 || !strstr(name, ".compute_");
}

/* The local symbols of each object file follow a symbol with its source's name. Among them, nvcc's "fatbinData" marks
 * the object's fat binary. Some of NVIDIA's archives have no such symbol, so their modules never count as own. */
static void find_own_fatbins(struct cg_vendor_code *code, const struct cg_elf *file, uint64_t ambiguous_from)
{
    bool is_users = false;
    uint64_t fatbin = 0;
    for (size_t i = 0; i <= file->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(file, i);
        unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
        if (type == STT_FILE || i == file->symbol_count) {
            if (is_users && fatbin)
                (void)cg_map_put(&code->own_fatbins, fatbin, code);
            is_users = symbol.name[0] && is_users_source(symbol.name);
            fatbin = 0;
        } else if (type == STT_NOTYPE && strcmp(symbol.name, "fatbinData") == 0) {
            fatbin = symbol.entry.st_value;
        } else if (type == STT_FUNC && symbol.entry.st_value >= ambiguous_from) {
            is_users = false; /* the object lies where such a library's objects may be */
        }
    }
}

void cg_vendor_code_find(struct cg_vendor_code *code, const struct cg_elf *file)
{
    Elf64_Shdr fatbins = cg_elf_find_section(file, CG_FATBIN_SECTION).header;
    *code = (struct cg_vendor_code){
        .first_function = UINT64_MAX, .fatbins_start = fatbins.sh_addr, .fatbins_size = fatbins.sh_size};

    bool is_all = has_vendor_soname(file);
    for (size_t i = 0; i < CG_COUNT(libraries) && !is_all && file->symbol_count == 0; i++)
        is_all = file_has_text_of(&libraries[i], file);
    uint64_t ambiguous_from = is_all ? 0 : find_libraries(code, file);
    /* An object file has no addresses yet by which to tell its parts. */
    if (is_all || (code->share == CG_VENDOR_PART && file->header.e_type == ET_REL))
        code->share = CG_VENDOR_ALL;
    else if (code->share == CG_VENDOR_PART)
        find_own_fatbins(code, file, ambiguous_from);
}

bool cg_vendor_code_has(const struct cg_vendor_code *code, const struct cg_image *image, uintptr_t bias)
{
    if (code->share != CG_VENDOR_PART)
        return code->share == CG_VENDOR_ALL;
    /* Linked code holds the machine code of all its units, so one unit of the vendor's decides for the whole. */
    bool is_own = cg_map_get(&code->own_fatbins, (uintptr_t)image->code.data - bias);
    for (size_t i = 0; i < image->units.count && is_own; i++)
        is_own = cg_map_get(&code->own_fatbins, (uintptr_t)image->units.items[i].data - bias);
    return !is_own;
}
