"""NVSHMEM's buffers, played by tests/mocks/nvshmem.c."""

import pytest
from harness import Runner


@pytest.mark.parametrize("pe", [0, 1])
@pytest.mark.parametrize(("word", "offset"), [(129, 512), (0, -4)])
def test_device_put_outside_the_buffer(standin: Runner, pe: int, word: int, offset: int) -> None:
    run = standin.guarded("nvshmem", "device_put", pe, word)
    run.assert_finding(kind="out-of-bounds", detector="access", access="write", offset=offset)
    assert run.finding["allocation"]["size"] == 512


@pytest.mark.parametrize("pe", [0, 1])
def test_device_put_to_the_last_word(standin: Runner, pe: int) -> None:
    standin.guarded("nvshmem", "device_put", pe, 128).assert_clean()


def test_canary_catches_a_unchecked_kernel(standin: Runner) -> None:
    standin.guarded("nvshmem", "closed_device_put", 0, 129).assert_finding(detector="canary", offset=512)


def test_unrelated_kernel_is_not_blamed_for_a_peers_write(standin: Runner) -> None:
    run = standin.guarded("nvshmem", "put_from_peer")
    run.assert_finding(detector="canary", offset=512, kernel=None)
    assert "another PE" in run.stderr


@pytest.mark.parametrize(
    ("scenario", "api", "access"),
    [("host_put", "nvshmem_int_put", "write"), ("strided_get", "nvshmem_int_iget", "read")],
)
def test_host_call_is_reported_once(standin: Runner, scenario: str, api: str, access: str) -> None:
    standin.guarded("nvshmem", scenario).assert_finding(kind="out-of-bounds", api=api, access=access)


@pytest.mark.parametrize("options", ["", "padding_before=0", "framework_pools=0"])
@pytest.mark.parametrize("scenario", ["correct", "fill_the_heap", "library_reuses_freed_block"])
def test_correct_program(standin: Runner, scenario: str, options: str) -> None:
    standin.guarded("nvshmem", scenario, options=options).assert_clean()
