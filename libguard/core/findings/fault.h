/* When a kernel faults, the driver gives neither its name nor the address. This names the launch that was running. */
#pragma once

/* Reports the faults that cg_context_expect has stored, except where a failed check has already reported the access. */
void cg_faults_report(void);
