/* Finds the launcher's own files, and creates those that its descendants must be able to reach. Each path that is
 * returned is absolute, and the caller frees it. */
#pragma once

#include "libguard/support/basics.h"

#define CG_LIBRARY_NAME "libcudaguard.so"

/* Returns the launcher's own path, with links resolved, or NULL. */
char *cg_own_path(void);

/* Returns the library's folder, beside the launcher or where it is installed. On failure, says why and returns NULL. */
char *cg_library_folder(void);

/* Returns a name for `folder` that LD_PRELOAD and PYTHONPATH can hold. On failure, says why and returns NULL. */
char *cg_listable_name(const char *folder);

/* Returns a path by which other processes can open one of our descriptors while the launcher runs, or NULL. */
char *cg_descriptor_path(const char *number);

/* A file that any descendant can append to by its path, whatever it has closed and wherever it runs. */
struct cg_shared_file {
    int descriptor;
    char *path;
    bool on_disk;
};

/* Returns false, with errno set, on failure. */
bool cg_shared_file_create(struct cg_shared_file *file);
void cg_shared_file_remove(struct cg_shared_file *file);
