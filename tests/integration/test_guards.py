"""Guard zones, the quarantine, fences and frees, with kernels that have no access checks."""

import math
import struct

import pytest
from harness import ERROR_STATUS, Runner

MIB = 1 << 20
FAILED_CALL = 3


def check_both_sides(driver: Runner, kind: str, size: int) -> None:
    for index in (0, size // 4 - 1):
        driver.guarded("guards", "write_word", kind, size, index).assert_clean()
    for index in (-128, -1, size // 4, size // 4 + 127):
        run = driver.guarded("guards", "write_word", kind, size, index)
        run.assert_finding(kind="out-of-bounds", detector="canary", offset=4 * index, size=4, kernel="store_words")
        assert (run.status, run.finding["allocation"]["size"]) == (ERROR_STATUS, size)


@pytest.mark.parametrize("kind", ["device", "ordered", "pitched"])
@pytest.mark.parametrize("size", [1024, 2 * MIB])
def test_a_write_on_either_side_is_found_and_one_inside_is_not(driver: Runner, kind: str, size: int) -> None:
    check_both_sides(driver, kind, size)


@pytest.mark.parametrize("size", [1024, 2 * MIB])
def test_managed_memory_has_guards_too(standin: Runner, size: int) -> None:
    check_both_sides(standin, "managed", size)


def test_the_guard_starts_at_the_very_byte_where_the_buffer_ends(driver: Runner) -> None:
    driver.guarded("guards", "write_word", "device", 1003, 250).assert_finding(offset=1003, size=1)


def test_the_device_code_agrees_with_its_host_form(standin: Runner) -> None:
    run = standin.guarded("guards", "write_word", "device", 1003, 250, env={"STANDIN_INTERPRET_ALL": "1"})
    run.assert_finding(offset=1003, size=1)


def test_padding_options_set_the_reach(driver: Runner) -> None:
    driver.guarded("guards", "write_word", "device", 1024, 4000, options="padding=16K").assert_finding(offset=16000)
    driver.guarded("guards", "write_word", "device", 1024, 256, options="padding_before=0").assert_finding(offset=1024)


@pytest.mark.parametrize("how", ["device", "stream", "event", "copy", "free", "reset", "exit"])
def test_each_kind_of_wait_sweeps(driver: Runner, how: str) -> None:
    driver.guarded("guards", "write_then_wait", how).assert_finding(detector="canary", offset=100)


def test_verify_exit_sweeps_only_then(driver: Runner) -> None:
    assert driver.guarded("guards", "write_then_wait", "device", options="verify=exit").findings == []
    driver.guarded("guards", "write_then_wait", "exit", options="verify=exit").assert_finding(offset=100)


def test_one_overflow_across_two_guards_is_one_finding(driver: Runner) -> None:
    driver.guarded("guards", "overflow_into_next_guard").assert_finding(offset=1024, size=960)


def test_a_copy_from_one_guard_to_another_shows(driver: Runner) -> None:
    assert driver.guarded("guards", "copy_between_guards").finding["offset"] in range(128, 132)


def test_verify_launch_names_the_writer(driver: Runner) -> None:
    unsure = driver.guarded("guards", "two_kernels_one_bad")
    assert "kernel" not in unsure.finding
    assert all(word in unsure.stderr for word in ("store_words", "load_words", "verify=launch"))
    driver.guarded("guards", "two_kernels_one_bad", options="verify=launch").assert_finding(kernel="store_words")


def test_more_damage_than_the_records_hold_is_all_counted(driver: Runner) -> None:
    assert driver.guarded("guards", "damage_many", 10000).summary["errors"] == 10000


@pytest.mark.parametrize("kind", ["device", "ordered"])
@pytest.mark.parametrize("size", [64, 4 * MIB])
def test_a_write_after_free_is_found(driver: Runner, kind: str, size: int) -> None:
    run = driver.guarded("guards", "write_after_free", kind, size)
    assert [(finding["severity"], finding["kind"]) for finding in run.findings] == [
        ("warning", "use-after-free"),
        ("error", "use-after-free"),
    ]
    assert run.findings[1]["offset"] == size - 4
    assert run.findings[1]["allocation"]["freed_stack"]


@pytest.mark.parametrize(("index", "options"), [(25, ""), (3, "poison=1")])
def test_canaries_read_as_nan_in_every_float_type(driver: Runner, index: int, options: str) -> None:
    word = bytes.fromhex(driver.guarded("guards", "read_new_buffer", index, options=options).stdout)
    bfloats = struct.unpack(">2f", word[:2] + b"\0\0" + word[2:] + b"\0\0")
    values = [*struct.unpack(">2e", word), *bfloats, *struct.unpack(">f", word), *struct.unpack(">d", word * 2)]
    assert all(math.isnan(value) for value in values)


@pytest.mark.parametrize("options", ["", "quarantine=0", "fence=end"])
def test_a_second_free_is_reported_and_refused(driver: Runner, options: str) -> None:
    run = driver.guarded("guards", "free_twice", 3072, options=options)
    run.assert_finding(kind="double-free")
    assert (run.status, run.finding["allocation"]["size"]) == (ERROR_STATUS, 3072)


@pytest.mark.parametrize("offset", [-512, 512, 4096])
def test_a_free_of_a_moved_pointer_is_reported_and_refused(driver: Runner, offset: int) -> None:
    run = driver.guarded("guards", "free_moved_pointer", offset)
    run.assert_finding(kind="invalid-free")
    assert run.status == ERROR_STATUS


def test_leaks_are_reported_only_when_asked_for(driver: Runner) -> None:
    driver.guarded("guards", "leak_one_of_two").assert_clean()
    run = driver.guarded("guards", "leak_one_of_two", options="leak_check=1")
    assert (run.finding["kind"], run.finding["allocation"]["size"]) == ("leak", 100)


@pytest.mark.parametrize("scenario", ["quarantine_is_free_memory", "fill_device"])
def test_all_memory_that_is_said_to_be_free_can_be_had(standin: Runner, scenario: str) -> None:
    standin.guarded("guards", scenario, env={"STANDIN_MEMORY": str(2048 * MIB)}).assert_clean()


@pytest.mark.parametrize(("fence", "inside", "outside"), [("end", 127, 128), ("start", 0, -1)])
def test_a_fence_stops_a_closed_read(driver: Runner, fence: str, inside: int, outside: int) -> None:
    driver.guarded("guards", "read_until_fault", inside, options=f"fence={fence}").assert_clean()
    run = driver.guarded("guards", "read_until_fault", outside, options=f"fence={fence}")
    run.assert_finding(kind="fault", detector="fence", kernel="load_words")
    assert run.status == FAILED_CALL


def test_a_fault_names_the_launch_that_was_running(driver: Runner) -> None:
    run = driver.guarded("guards", "read_until_fault", 1 << 38)
    run.assert_finding(kind="fault", kernel="load_words")
    assert "512-byte" in run.stderr


def test_halt_on_error_ends_the_run_with_a_summary(driver: Runner) -> None:
    run = driver.guarded("guards", "write_then_wait", "device", options="halt_on_error=1")
    assert (run.status, run.summary["errors"]) == (ERROR_STATUS, 1)
