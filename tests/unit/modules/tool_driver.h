/* A driver with just what building a module needs. Its assembler and linker are the toolkit's ptxas and nvlink. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

#define MAX_DEVICES 4

struct tool_driver_state {
    unsigned archs[MAX_DEVICES]; /* of its devices, then 0 */
    bool eager;
    void (*during_assembly)(void);
    const char *link_complaint; /* makes the next link fail */
    bool has_context;
    size_t stack_limit;
    unsigned assemblies, retains, releases;
};

extern struct tool_driver_state tool_driver_state;
extern const struct cg_driver tool_driver;

/* Runs a tool of the toolkit, such as {"ptxas", "a.ptx", NULL}, and leaves its messages in "tool.log". */
bool run_tool(const char *const *arguments);
