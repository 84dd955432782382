/* Reads PyTorch's work from the native frames of a stack, which costs nothing until there is a finding. Each returns a
 * string to be freed, or NULL. */
#pragma once

#include "libguard/stack/frame.h"

/* The innermost operator, such as "aten::addmm". */
char *cg_torch_operator(struct cg_frames stack);
/* The node of a backward pass, such as "MulBackward0", unless it is written in Python. */
char *cg_torch_node(struct cg_frames stack);
