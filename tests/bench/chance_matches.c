/* Counts, on the host, how often random bits would look unwritten to init_check. Its argument is the GiB to try. */
#include "kernels/checks_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The words among which unwritten.ptx looks for a second match. Those of machine code are fewer. */
#define LINE_WORDS 32U

/* This is splitmix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int main(int count, char **arguments)
{
    uint64_t gib = count > 1 ? strtoull(arguments[1], NULL, 10) : 1, state = 0, matches = 0, confirmed = 0;
    for (uint64_t lines = (gib << 30) / (LINE_WORDS * sizeof(uint32_t)); lines--;) {
        unsigned in_line = 0;
        for (unsigned i = 0; i < LINE_WORDS / 2; i++) {
            uint64_t pair = next_random(&state);
            in_line += (unsigned)((uint32_t)pair == CG_UNWRITTEN) + (pair >> 32 == CG_UNWRITTEN);
        }
        matches += in_line;
        confirmed += in_line > 1 ? in_line : 0;
    }
    printf("%" PRIu64 " GiB: %" PRIu64 " words matched, and %" PRIu64 " were confirmed\n", gib, matches, confirmed);
    return 0;
}
