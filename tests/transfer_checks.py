"""What must hold for copies and fills, on the stand-in and on a GPU alike."""

from harness import Runner

FORMS = [
    *("cuMemcpy", "cuMemcpyAsync", "cuMemcpyHtoD", "cuMemcpyHtoDAsync", "cuMemcpyDtoH", "cuMemcpyDtoHAsync"),
    *("cuMemcpyDtoD", "cuMemcpyPeer", "cuMemcpyPeerAsync", "cuMemcpy2D", "cuMemcpy2DAsync", "cuMemcpy2DUnaligned"),
    *("cuMemcpy3D", "cuMemcpy3DAsync", "cuMemcpyBatchAsync", "cuMemsetD8", "cuMemsetD16Async", "cuMemsetD32"),
    *("cuMemsetD2D8", "cuMemsetD2D32Async", "cuGraphAddMemcpyNode", "cuGraphAddMemsetNode"),
]


def check_transfer(runner: Runner, buffer: str, form: str, excess: int) -> None:
    """The program gets the answer that it gets bare, and a finding exactly if the call is wrong."""
    run = runner.guarded("transfers", buffer, form, excess)
    if buffer != "freed" and not excess:
        run.assert_clean()
    else:
        kind = "use-after-free" if buffer == "freed" else "out-of-bounds"
        run.assert_finding(kind=kind, detector="api", access="read" if "DtoH" in form else "write")
        assert run.finding["allocation"]["size"] == 1024
    if buffer != "freed":
        assert run.stdout == runner.bare("transfers", buffer, form, excess).stdout
