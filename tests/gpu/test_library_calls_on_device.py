"""Each row of shim/extents holds against the real library. libraries/proof.h says how that is shown."""

import os
from pathlib import Path

import pytest
from harness import Runner
from library_calls import PROOF_ENV, PROOF_NEEDS, PROOF_OPTIONS, TOOLKIT, build_proof, has_library


@pytest.mark.parametrize("proof", PROOF_NEEDS)
def test_exact_buffers_pass_and_short_ones_are_reported(gpu: Runner, tmp_path: Path, proof: str) -> None:
    if not has_library(proof):
        pytest.skip("needs the library and its headers in the toolkit")
    search_path = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), f"{TOOLKIT}/lib64"]))
    program = build_proof(proof, gpu.build, tmp_path)
    run = gpu.guarded(program, options=PROOF_OPTIONS, env={**PROOF_ENV, "LD_LIBRARY_PATH": search_path})
    assert run.status == 0, run.stdout
    assert run.stdout.endswith(" cases, 0 failures\n")
