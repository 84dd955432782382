#include "tests/unit/modules/scratch.h"

#include "tests/unit/suite.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEMPLATE "/tmp/cudaguard-XXXXXX"

char scratch_folder[sizeof TEMPLATE];

void enter_scratch_folder(void)
{
    memcpy(scratch_folder, TEMPLATE, sizeof TEMPLATE);
    ck_assert(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
