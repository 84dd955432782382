"""Reads the findings of the processes that a test starts from the launcher's log; see libguard/report/job_log.h."""

from __future__ import annotations

import contextlib
import json
import os

FINDING_START = b'{"type":"finding"'


class Children:
    def __init__(self) -> None:
        self.log = os.environ.get("CUDAGUARD_JOB_LOG", os.devnull)
        self.offset = 0

    def new_reports(self, test: str) -> list[tuple[str, str]]:
        """Returns the severity and text of what other processes have logged under this test's name since the last call.
        What can't be read is left to the launcher, which fails the run for it all the same."""
        records = []
        with contextlib.suppress(OSError, ValueError), open(self.log, "rb") as log:
            log.seek(self.offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self.offset += len(line)
                if line.startswith(FINDING_START):
                    records.append(json.loads(line))
        ours = (record for record in records if record.get("test") == test and record["pid"] != os.getpid())
        return [(record["severity"], record.get("text", f"cudaguard: {record['kind']}\n")) for record in ours]
