"""A quick batch from the generator. tests/generate.py runs longer ones."""

import shutil

import pytest
from generator.batch import FORMS, run_batch
from harness import STANDIN_ARCH, Runner


@pytest.mark.parametrize(
    ("form", "seeds"),
    [("ptx", range(300)), ("cuda", range(300, 400)), ("debug", range(400, 440)), ("setmaxnreg", range(440, 470))],
)
def test_tuned_checks_plain_checks_and_model_agree(standin: Runner, form: str, seeds: range) -> None:
    if FORMS[form] and not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    tally = run_batch(standin, seeds, form, STANDIN_ARCH)
    assert tally.problems == []
    assert len(seeds) / 4 < tally.faulty < len(seeds) * 3 / 4
