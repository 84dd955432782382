/*
 * Compiles at run time as a program does that is linked to NVRTC and nvJitLink, and loads the result once.
 *
 *     compile nvrtc|link|lto ARCH OUTPUT SOURCE...
 *
 * `nvrtc` compiles one source to a cubin; `link` and `lto` compile several and link them. The cubin goes to OUTPUT.
 */
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))

struct code {
    char *bytes;
    size_t size;
};

static nvrtcProgram compile(const char *source, const char *arch, const char *option)
{
    nvrtcProgram program;
    MUST(nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL));
    MUST(nvrtcCompileProgram(program, 2, (const char *[]){arch, option}));
    return program;
}

static struct code output_of(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                             nvrtcResult (*get)(nvrtcProgram, char *))
{
    struct code code;
    MUST(get_size(program, &code.size));
    MUST(get(program, code.bytes = malloc(code.size)));
    MUST(nvrtcDestroyProgram(&program));
    return code;
}

/* Without LTO, the first unit goes in as PTX and the others as cubins. */
static struct code link_all(char **sources, const char *arch, int lto)
{
    nvJitLinkHandle link;
    MUST(nvJitLinkCreate(&link, lto ? 2 : 1, (const char *[]){arch, "-lto"}));
    for (int i = 0; sources[i]; i++) {
        nvrtcProgram program = compile(sources[i], arch, lto ? "-dlto" : "-rdc=true");
        struct code unit = lto      ? output_of(program, nvrtcGetLTOIRSize, nvrtcGetLTOIR)
                           : i == 0 ? output_of(program, nvrtcGetPTXSize, nvrtcGetPTX)
                                    : output_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
        nvJitLinkInputType type = lto ? NVJITLINK_INPUT_LTOIR : i == 0 ? NVJITLINK_INPUT_PTX : NVJITLINK_INPUT_CUBIN;
        MUST(nvJitLinkAddData(link, type, unit.bytes, unit.size, "unit"));
        free(unit.bytes);
    }
    struct code cubin;
    MUST(nvJitLinkComplete(link));
    MUST(nvJitLinkGetLinkedCubinSize(link, &cubin.size));
    MUST(nvJitLinkGetLinkedCubin(link, cubin.bytes = malloc(cubin.size)));
    MUST(nvJitLinkDestroy(&link));
    return cubin;
}

int main(int argc, char **argv)
{
    MUST(argc < 5);
    char arch[32];
    snprintf(arch, sizeof arch, "-arch=sm_%s", argv[2]);
    struct code cubin = strcmp(argv[1], "nvrtc") == 0
                            ? output_of(compile(argv[4], arch, "--fmad=false"), nvrtcGetCUBINSize, nvrtcGetCUBIN)
                            : link_all(argv + 4, arch, strcmp(argv[1], "lto") == 0);
    FILE *file = fopen(argv[3], "wb");
    MUST(!file || fwrite(cubin.bytes, 1, cubin.size, file) != cubin.size || fclose(file));

    CUcontext context;
    CUmodule module;
    MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, cubin.bytes));
    free(cubin.bytes);
    return 0;
}
