/* Where the launcher finds its own files, and where it keeps what its descendants must reach. */
#pragma once

#include "libguard/support/basics.h"

#define CG_LIBRARY_NAME "libcudaguard.so"

/* Each path here is absolute, and the caller frees it. */

/* This program, with links resolved. NULL if it can't be told. */
char *cg_own_path(void);

/* The folder that holds the library: beside this program, or where it is installed. Says why if it returns NULL. */
char *cg_library_folder(void);

/* A name for `folder` that can stand in LD_PRELOAD and other lists of paths. Says why if it returns NULL. */
char *cg_listable_name(const char *folder);

/* A file that any descendant can append to by its path, whatever it has closed and wherever it runs. */
struct cg_shared_file {
    int descriptor;
    char *path;
    bool on_disk;
};

/* False, with errno set, on failure. */
bool cg_shared_file_create(struct cg_shared_file *file);
void cg_shared_file_remove(struct cg_shared_file *file);
