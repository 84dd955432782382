/* Words for memory accesses, shared by the rewriter, the detectors and the report. */
#pragma once

enum cg_access { CG_ACCESS_NONE, CG_ACCESS_READ, CG_ACCESS_WRITE, CG_ACCESS_ATOMIC };

enum cg_space { CG_SPACE_NONE, CG_SPACE_GLOBAL, CG_SPACE_SHARED, CG_SPACE_LOCAL, CG_SPACE_CONSTANT, CG_SPACE_HOST };
