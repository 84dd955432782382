/* How many registers an instrumenter may give a kernel. */
#pragma once

/* The most registers with which a kernel keeps its occupancy, and so every launch that worked, at any block size. */
unsigned cg_register_limit(unsigned original_registers, unsigned arch);
