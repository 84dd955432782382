/* Built twice, with different names for INNER, so that one build can take the other's place in memory. */
#include "libguard/support/basics.h"

CG_EXPORT uint32_t call_back(uint32_t (*function)(void));

__attribute__((noinline)) static uint32_t INNER(uint32_t (*function)(void))
{
    volatile uint32_t result = function();
    return result;
}

uint32_t call_back(uint32_t (*function)(void))
{
    volatile uint32_t result = INNER(function);
    return result;
}
