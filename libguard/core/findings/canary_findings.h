/* Turns records of overwritten canaries into findings, and lists the launches that may have done it. */
#pragma once

#include "libguard/core/state/context.h"

/* One overflow may cross several guard zones, so the records are collected first, and then reported together. */
void cg_damage_note(struct cg_context *context, const struct cg_device_record *record);
void cg_damage_report(struct cg_context *context);
