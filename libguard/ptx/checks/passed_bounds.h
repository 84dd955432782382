/* Lets a kernel's twin (see instrument/twin.h) read the bounds that come with its launch. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/groups.h"

/* Whether the function is a kernel that is safe to have twice, and has room for more parameters. */
bool ptx_may_have_twin(const struct ptx_function *function);
/* If the access's root is in a kernel parameter, lists that in `checks->twin`, and sets the access's `passed_root`. */
void ptx_pass_root(struct ptx_checks *checks, struct ptx_access *access);
/* Loads the 64 bits at this offset in the cg_passed_root of the access. */
struct ptx_term ptx_load_passed(struct ptx_checks *checks, const struct ptx_access *access, size_t field);
/*
 * If the group's base is a passed root plus a scaled 32-bit index, the host can work out which indices are good. This
 * then gives `failed` || the index is bad, which covers alignment too. Otherwise it gives no term.
 */
struct ptx_term ptx_test_index(struct ptx_checks *checks, const struct ptx_group *group, struct ptx_term failed);
/* Appends the twin's two parameters to a list that isn't empty. */
void ptx_declare_passed_bounds(const struct cg_twin *twin, struct cg_text *output);
