"""Contexts of the program's own making."""

from pathlib import Path

from harness import ERROR_STATUS, Runner, preloading


def test_the_last_detach_ends_a_context(driver: Runner) -> None:
    # The stand-in gets its cuCtxAttach and cuCtxDetach from a library of their own.
    extras = [Path(driver.program("detach.so"))] if driver.is_standin else []
    run = driver.guarded("context_edges", "detach", env=preloading(driver.library, *extras))
    assert run.status == ERROR_STATUS, run.stderr
    run.assert_finding(kind="out-of-bounds", detector="canary", offset=100)


def test_a_free_does_not_wait_for_another_context(driver: Runner) -> None:
    driver.guarded("context_edges", "free_beside_held_context", options="quarantine=8K").assert_clean()
