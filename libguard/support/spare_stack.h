/* Runs code that needs a deep stack on one that is mapped for the call, since a thread of the program's may have only a
 * few kilobytes left. */
#pragma once

#include "libguard/support/basics.h"

/* Calls `run` on a stack of `size` bytes. Returns false if there is no memory for one, or if `run` gave up. Signals are
 * blocked meanwhile, because the program's handlers may expect to be on the thread's own stack. */
bool cg_call_on_spare_stack(size_t size, void (*run)(void *), void *argument);
/* Leaves the innermost `run` at once, as longjmp would. */
void cg_spare_stack_give_up(void);
