"""Every form of copy and fill, and every route to the driver's functions."""

import pytest
from harness import Runner
from transfer_checks import FORMS, check_transfer


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("buffer", "excess"), [("live", 0), ("live", 4), ("ordered", 4), ("freed", 0)])
def test_copies_and_fills(standin: Runner, buffer: str, form: str, excess: int) -> None:
    check_transfer(standin, buffer, form, excess)


@pytest.mark.parametrize(
    "route",
    [
        ("by_handle", "cuMemcpyHtoD_v2"),
        ("by_handle", "cuMemcpyHtoD_v2_ptds"),
        ("by_default_scope",),
        ("by_request", "3020", "0"),
        ("by_request", "7000", "2"),
        ("by_request", "12000", "1"),
    ],
)
def test_each_route_reaches_the_hook(standin: Runner, route: tuple[str, ...]) -> None:
    standin.guarded("lookups", *route).assert_finding(kind="out-of-bounds", api="cuMemcpyHtoD")


def test_what_is_missing_bare_stays_missing(standin: Runner) -> None:
    standin.guarded("lookups", "missing_names").assert_clean()


def test_a_process_without_cuda_is_left_alone(standin: Runner) -> None:
    run = standin.guarded("/bin/sh", "-c", "exit 7")
    assert (run.status, run.stderr, run.records) == (7, "", [])
