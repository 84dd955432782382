"""A user's test suite, for the tests of the pytest plugin. Each name starts with the outcome under cudaguard."""

import subprocess
import sys
import unittest
from collections.abc import Iterator

import driver
import pytest


def overrun() -> None:
    driver.store_word(driver.allocate(20), 5, threads=64)


def test_failed_overrun() -> None:
    driver.store_word(driver.allocate(20), 0, threads=6)  # FIRST


def test_passed_in_bounds() -> None:
    driver.store_word(driver.allocate(20), 4)


def test_failed_same_kernel_again() -> None:
    driver.store_word(driver.allocate(28), 7)  # SECOND


@pytest.mark.cudaguard_expect("out-of-bounds")
def test_passed_expected() -> None:
    overrun()


@pytest.mark.cudaguard_expect
def test_passed_expected_of_any_kind() -> None:
    overrun()


@pytest.mark.cudaguard_expect("double-free")
def test_failed_other_kind() -> None:
    overrun()


@pytest.mark.cudaguard_expect("out-of-bounds")
def test_failed_unmet() -> None:
    pass


@pytest.mark.cudaguard_expect("overflow")
def test_failed_unknown_kind() -> None:
    pass


@pytest.mark.cudaguard_expect("out-of-bounds")
def test_skipped_before_its_bug() -> None:
    pytest.skip("not here")


@pytest.mark.xfail
def test_failed_despite_xfail() -> None:
    overrun()
    raise NotImplementedError


def test_failed_in_a_child() -> None:
    bug = "import driver; driver.fill(driver.allocate(36), 37)"
    subprocess.run([sys.executable, "-c", bug], capture_output=True, check=False)


@pytest.fixture
def buggy_fixture() -> Iterator[None]:
    overrun()
    yield


@pytest.mark.usefixtures("buggy_fixture")
def test_error_in_a_fixture() -> None:
    pass


class Case(unittest.TestCase):
    def test_failed_unittest(self) -> None:
        overrun()
