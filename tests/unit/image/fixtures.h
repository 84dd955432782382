#pragma once

#include "libguard/image/fatbin.h"
#include "tests/unit/suite.h"

/* A file that the build made from sample.cu. It stays mapped. */
struct cg_bytes fixture(const char *name);

struct cg_fatbin_entry ptx_entry(unsigned arch, char variant, const char *text);
struct cg_fatbin_entry cubin_entry(unsigned arch, struct cg_bytes cubin);
/* Lasts until the test ends. */
struct cg_bytes fatbin_of(const struct cg_fatbin_entry *entries, size_t count);
#define FATBIN(...) \
    fatbin_of((struct cg_fatbin_entry[]){__VA_ARGS__}, CG_COUNT(((struct cg_fatbin_entry[]){__VA_ARGS__})))

bool contains(struct cg_bytes bytes, const char *text);
