/* Lets the launcher link while some of its parts have yet to land. */
#include "libguard/report/report.h"
#include "shim/launcher/commands.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
__attribute__((weak)) int cg_inspect_main(int argc, char **argv)
{
    return CG_USAGE_EXIT_STATUS;
}
