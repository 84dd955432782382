/* What we refuse to read. Past a limit, a module loads unchecked. */
#pragma once

#define CG_IMAGE_LIMIT (4ULL << 30)    /* bytes of one fat binary, cubin or PTX text, as it is handed to the driver */
#define CG_EXPANDED_LIMIT (1ULL << 30) /* bytes that one module's PTX and cubins decompress to, together */
#define CG_UNIT_LIMIT 16384            /* separately compiled units in one module */
#define CG_INLINING_LIMIT 128          /* levels of inlining kept for a recovered source line */
