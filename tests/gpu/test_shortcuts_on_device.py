"""Shortcuts to a buffer's bounds, on a GPU, whose caches must not keep an old one."""

import pytest
from harness import Runner
from shortcut_cases import ShortcutCases


class TestShortcuts(ShortcutCases):
    @pytest.fixture
    def runner(self, gpu: Runner) -> Runner:
        return gpu
