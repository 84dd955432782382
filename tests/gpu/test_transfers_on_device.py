"""A real driver gives a bad copy the same answer with and without padding."""

import pytest
from harness import Runner
from transfer_checks import FORMS, check_transfer


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("buffer", ["live", "ordered"])
def test_a_copy_past_the_end_is_answered_as_bare(gpu: Runner, buffer: str, form: str) -> None:
    check_transfer(gpu, buffer, form, 4)
