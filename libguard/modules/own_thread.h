/* Runs work on a thread of our own, because the program's threads may have stacks of only a few KiB. */
#pragma once

#include <stdbool.h>

/* Waits for `run`, which has a large stack and all signals blocked. False if no thread can be started. The caller may
 * be a library's constructor, which holds the loader's lock, so `run` must call neither the loader nor the driver. */
bool cg_call_on_own_thread(void *(*run)(void *), void *argument);
