"""cuDF's own kernels, on RMM's pool."""

import importlib.util
import sys

import pytest
from harness import Runner

WORK = """
import io, cudf, rmm
rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 28)
for rows in 1, 63, 64, 1001:
    names = [None if i % 5 == 4 else "x" * (i % 70) for i in range(rows)]
    frame = cudf.DataFrame({"key": [i % 7 for i in range(rows)], "name": names})
    assert len(frame.sort_values("name").merge(frame.groupby("key").count().reset_index(), on="key")) == rows
    assert frame["name"].str.upper().str.contains("y").sum() == 0
    file = io.BytesIO()
    frame.to_parquet(file)
    assert cudf.read_parquet(io.BytesIO(file.getvalue())).equals(frame)
"""


@pytest.mark.skipif(not importlib.util.find_spec("cudf"), reason="needs cuDF")
def test_correct_program(gpu: Runner) -> None:
    gpu.time_limit_s = None
    run = gpu.launched(sys.executable, "-c", WORK)
    run.assert_clean()
    assert any("device_buffer" in pool for pool in run.summary["opaque_pools"]), run.stderr
