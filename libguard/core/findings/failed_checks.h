/* Traces the record of a failed access check to its site, and to the launches that may have written it. */
#pragma once

#include "libguard/core/mirror/sites.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/launch_log.h"

/* The record of a failed check, with the site and function that wrote it. */
struct cg_failed_check {
    struct cg_context *context;
    const struct cg_device_record *record;
    const struct cg_binding *binding;
    const struct cg_site *site;
    const struct cg_function *function;
    cg_tick oldest_running; /* the tick of the first launch that it may have come from */
    bool may_have_old_table;
};

/* False for a site that we never gave out. */
bool cg_check_identify(struct cg_context *context, const struct cg_device_record *record,
                       struct cg_failed_check *check);
/* Whether the kernel is of the check's module and, with `by_name`, is its very function. */
bool cg_check_could_be_in(const struct cg_failed_check *check, const struct cg_kernel_args *args, bool by_name);
/* The launch that the record names, or else the likeliest: still running, of the very kernel, made in the buffer's
 * lifetime, given the buffer, and then the newest. */
struct cg_launch_cursor cg_check_likeliest_launch(const struct cg_failed_check *check);
/* A launch that brings its pieces' bounds looks a piece up only for an address that it derives from a null pointer. */
bool cg_check_may_have_used_old_table(const struct cg_failed_check *check, struct cg_launch_cursor cursor);
/* Its `born` is 0 if no piece has had these bounds while it lived. */
struct cg_past_block cg_latest_piece_with(struct cg_bounds bounds);
