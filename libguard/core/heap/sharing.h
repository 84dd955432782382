/*
 * Keeps padding out of sight where the driver speaks of a whole allocation: range queries and sharing between
 * processes. These take the lock themselves.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

struct cg_view {
    uint64_t address;     /* to ask the driver about; an unknown one if only our padding or quarantine is there */
    bool is_padded;       /* if so, the members below are set */
    uint64_t start, size; /* the program's */
    uint64_t raw;
};

struct cg_view cg_view_of(uint64_t address);

CUresult cg_ipc_export(CUipcMemHandle *handle, CUdeviceptr address, PFN_cuIpcGetMemHandle_v4010 real);
/* Given what the driver opened, the address that the exporting program knows as its buffer's start. */
uint64_t cg_ipc_opened(uint64_t raw);
/* Given that address, the one that the driver must close. */
uint64_t cg_ipc_closing(uint64_t address);
