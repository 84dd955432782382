/* Wraps a few instructions in a kernel, and takes it through the passes. */
#pragma once

#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/rewrite.h"
#include "tests/unit/suite.h"

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

extern const struct cg_ptx_settings usual_settings;

/*
 * Before `body`, %a and %b are 64-bit parameters, %n is a 32-bit one, %t is %tid.x and %q is a predicate. It may use
 * %r0-19, %d0-19, %f0-19, %h0-3 and %p0-3, and the variables `tile` and `other` (256 shared bytes each), `dynamic`,
 * `table` (64 constant bytes) and `__local_depot0` (48 bytes). The text lasts until the next call.
 */
const char *kernel_with(const char *body);
/* That kernel, with its checks planned. It lasts until the next call. */
struct ptx_checks *planned(const char *body);
struct ptx_checks *planned_for(const char *header, const char *body);
const struct ptx_access *last_access(const struct ptx_checks *checks);
/* Fails the test if the text is refused. */
struct cg_unit rewritten(const char *text, const struct cg_ptx_settings *settings);
unsigned occurrences(const char *text, const char *wanted);
/* A suite of one case, which frees what the functions above keep. */
TCase *add_case(Suite *suite);
