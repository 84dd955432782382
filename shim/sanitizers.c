#include "shim/sanitizers.h"

#include "libguard/support/basics.h"

/* AddressSanitizer asks for this before anything is set up. A program's own definition comes first, and wins. */
CG_EXPORT __attribute__((no_sanitize("address", "thread", "undefined"))) const char *__asan_default_options(void)
{
    return CG_ASAN_SETTINGS;
}
