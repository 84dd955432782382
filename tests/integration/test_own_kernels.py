"""The code of cudaguard's own kernels."""

import re

from harness import TESTS, Nvcc


def test_each_kernel_waits_for_the_previous_one_before_it_touches_memory(nvcc: Nvcc) -> None:
    # They are programmatic dependent launches, which the stand-in driver runs strictly in order.
    ptx = nvcc.ptx(TESTS.parent / "kernels/own_kernels.cu", "-arch=sm_90", f"-I{TESTS.parent}").read_text()
    steps = r"^\s*(?:@\S+\s+)?(griddepcontrol\.wait|bra|call|(?:ld|st|atom|red)\.(?!param|local))"
    firsts = [re.findall(steps, kernel, re.MULTILINE)[0] for kernel in ptx.split(".entry")[1:]]
    assert set(firsts) == {"griddepcontrol.wait"}
