/* Memory that the program got by ways that we don't pad. These take the lock themselves. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/driver/driver.h"
#include "libguard/modules/modules.h"

/* Imported memory. Like pinned memory, it is released as one piece, by its start. */
void cg_foreign_add(enum cg_block_kind kind, uint64_t address, uint64_t size);
/* Call this before the driver's free, as the address may be handed out again at once. */
void cg_foreign_remove(enum cg_block_kind kind, uint64_t address);
/* Reports a free of pinned memory that the driver refused. */
void cg_foreign_free_refused(const char *api, uint64_t address);

/* Mapped and registered ranges that touch make one buffer, since programs build large ones in that way. */
void cg_foreign_map(uint64_t address, uint64_t size);
void cg_foreign_unmap(uint64_t address, uint64_t size);
void cg_foreign_register(uint64_t address, uint64_t size);
void cg_foreign_unregister(uint64_t address);

/* `address` is that of the texture's linear memory, or 0 if it reads an array. */
void cg_texture_created(CUtexObject handle, uint64_t address);

/* `handle` is the CUmodule or CUlibrary. */
void cg_foreign_add_global(const void *handle, const char *name, uint64_t address, uint64_t size);
/* Adds those that the module's own code may reach through a pointer. Needs the lock. */
void cg_foreign_add_variables(struct cg_context *context, const struct cg_module *module);
void cg_foreign_forget_globals(const void *handle);
