/* A thread that reads the records, so that they are printed even if the program never waits for the device again. */
#pragma once

/* Safe to repeat. */
void cg_watcher_start(void);
/* The driver may be taken down from here on, and the records' memory with it. */
void cg_watcher_stop(void);
