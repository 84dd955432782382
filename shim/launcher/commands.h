/* The launcher's subcommands. Each takes its own name in argv[0], and returns the exit status. */
#pragma once

#include "libguard/support/basics.h"

int cg_doctor_main(int argc, char **argv);
int cg_inspect_main(int argc, char **argv);
int cg_report_main(int argc, char **argv);

/* One line on stderr that starts with "cudaguard: ", written whole. */
void cg_say(const char *format, ...) CG_PRINTF(1);
