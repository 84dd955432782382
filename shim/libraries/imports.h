/*
 * The way in for NCCL. Its symbols have no versions, so exporting them would satisfy weak references in programs that
 * lack it. Instead, we point the import slots of the files that are linked to it at our entry points.
 */
#pragma once

/* Call this when NCCL looks the driver up, which it must do before any collective can run. Takes the loader's lock. */
void cg_imports_redirect(void);
