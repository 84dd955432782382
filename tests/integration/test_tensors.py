"""Reports in the user's terms: tensors, operators, arguments, grids, Triton's constants, and whose lines they are."""

import platform
import shutil
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import pytest
from harness import TESTS, Record, Run, Runner
from marks import place, places
from test_python import add_module, run_script

WORDS = TESTS / "integration/programs/words.ptx"
HEADER = """
    struct TORCH_API add_Tensor {
      static constexpr const char* name = "aten::add";
    };
    struct TORCH_API add__Tensor {
      static constexpr const char* name = "aten::add_";
    };
    """


@pytest.fixture
def torch(standin: Runner) -> Runner:
    """Installs the mocks as PyTorch's wheel lays its files out."""
    (standin.folder / "lib").mkdir()
    for name in ("libc10_cuda.so", "libtorch_cuda.so"):
        shutil.copy(standin.build / "tests/mocks" / name, standin.folder / "lib")
    add_module(standin, "../include/ATen/ops/add_ops.h", HEADER)
    return standin


def form(finding: Record) -> tuple[object, ...] | None:
    tensor = finding.get("tensor")
    return tensor and (tensor["dtype"], tuple(tensor["shape"]), tuple(tensor["strides"]))


def with_kernel_lines(standin: Runner, source: Path, line: int) -> str:
    """Returns a statement after which store_words has its store at that line."""
    ptx = standin.folder / "moved.ptx"
    ptx.write_text(WORDS.read_text().replace('"words.cu"', f'"{source}"').replace(".loc 1 3 0", f".loc 1 {line} 0"))
    return f"import driver; driver.PTX = '{ptx}'"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="shapes are read on x86-64 only")
class TestAllocations:
    @pytest.mark.parametrize(
        ("arguments", "expected"),
        [
            ("48, 48", ("float32", (48, 48), (48, 1))),
            ("", ("float32", (), ())),
            ("4, 6, strides=(1, 8)", ("float32", (4, 6), (1, 8))),
            ("2, 3, 4, 5, dtype=BFLOAT16, layout=CHANNELS_LAST", ("bfloat16", (2, 3, 4, 5), (60, 1, 15, 3))),
            ("2, 3, layout=0", ("float32", (2, 3), (3, 1))),
            ("2, 3, layout=9", None),
            ("2, 3, dtype=99", None),
            ("2, 3, dtype=7", None),  # the mock's elements don't have the size that we expect of this type
            ("*[2] * 9", None),
        ],
    )
    def test_the_tensor_is_described_or_left_out(self, torch: Runner, arguments: str, expected: object) -> None:
        run = run_script(torch, f"from tensors import *; driver.store_word(empty({arguments}), -1)")
        assert form(run.finding) == expected

    @pytest.mark.parametrize(
        ("setting", "flag"), [("choose(0)", "--fence=off"), ("choose(1)", "--fence=off"), ("", "--fence=end")]
    )
    @pytest.mark.parametrize("bug", ["driver.store_word(x, 1152)", "driver.fill(x + 4608, 16)"])
    def test_the_index_counts_elements(self, torch: Runner, setting: str, flag: str, bug: str) -> None:
        run = run_script(torch, f"from tensors import *\n{setting}\nx = empty(48, 48, dtype=BFLOAT16)\n{bug}", flag)
        assert "(index 2304; the last valid one is 2303)" in run.stderr
        assert "  tensor, as allocated: bfloat16, shape (48, 48), strides (48, 1)\n" in run.stderr

    def test_an_access_across_the_end(self, torch: Runner) -> None:
        run = run_script(torch, "from tensors import *; driver.fill(empty(10) + 32, 16)")
        assert "(index 8 to 11; the last valid one is 9)" in run.stderr

    def test_a_freed_tensor(self, torch: Runner) -> None:
        run = run_script(torch, "from tensors import *; x = empty(5, 2); drop(x); driver.store_word(x, 0)")
        assert (run.finding["kind"], form(run.finding)) == ("use-after-free", ("float32", (5, 2), (2, 1)))

    def test_memory_that_is_no_tensor(self, torch: Runner) -> None:
        run = run_script(torch, "from tensors import *; drop(empty(10)); driver.store_word(untyped(40), 10)")
        assert form(run.finding) is None

    @pytest.mark.parametrize(
        ("second", "launch_bounds", "is_known"), [("2, 5", 1, True), ("5, 2", 0, True), ("2, 5", 0, False)]
    )
    def test_tensors_that_shared_their_bounds(
        self, torch: Runner, second: str, launch_bounds: int, is_known: bool
    ) -> None:
        """A record names its launch only if the bounds came with that."""
        script = f"""
            from tensors import *
            x = empty(5, 2)
            driver.store_word(x, 10, waits=False)
            drop(x)
            assert empty({second}) == x
            driver.store_word(x, 0)
            """
        run = run_script(torch, script, f"--launch-bounds={launch_bounds}")
        assert form(run.finding) == (("float32", (5, 2), (2, 1)) if is_known else None)


class TestOperators:
    def test_the_operator(self, torch: Runner) -> None:
        run = run_script(torch, "from tensors import *; add(untyped(40), 10)")
        run.assert_finding(operator="aten::add_", backward=None)
        assert "  operator: aten::add_\n" in run.stderr

    def test_none_without_its_header(self, torch: Runner) -> None:
        shutil.rmtree(torch.folder / "include")
        run_script(torch, "from tensors import *; add(untyped(40), 10)").assert_finding(operator=None)

    def test_a_backward_node(self, torch: Runner) -> None:
        run = run_script(torch, "from tensors import *; add(untyped(40), 10, is_backward=True)")
        run.assert_finding(operator="MulBackward0", inner_operator="aten::add_", backward=True, forward_stack=None)
        assert "  backward node: MulBackward0, in aten::add_ (torch.autograd.set_detect_anomaly" in run.stderr


class TestAutograd:
    """With a fake of the two modules that we adapt. Its engine runs the first output's node, and then `after`."""

    GRAPH = """
        import torch
        class Node:
            next_functions = [(None, 0)]
            def __init__(self, name, work):
                self.name, self.apply, self.hooks, self.node = lambda: name, work, [], self
                self.metadata = {"traceback_": ['  File "model.py", line 7, in forward\\n    y = f(x)\\n']}
            def register_prehook(self, hook):
                self.hooks.append(hook)
                return type("Handle", (), {"remove": staticmethod(self.hooks.clear)})
        def _engine_run_backward(outputs, after=int):
            for hook in outputs[0].hooks:
                assert hook(()) is None
            outputs[0].apply()
            after()
        """
    FUNCTION = """
        class BackwardCFunction:
            metadata = {"traceback_": ['  File "model.py", line 9, in forward\\n']}
            def name(self): return type(self).__name__
            def apply(self, work): work()
        """

    def play(self, torch: Runner, anomaly: bool, script: str) -> Run:
        add_module(torch, "torch/__init__.py", f"def is_anomaly_enabled(): return {anomaly}")
        add_module(torch, "torch/autograd/graph.py", self.GRAPH)
        add_module(torch, "torch/autograd/function.py", self.FUNCTION)
        start = """
            from tensors import *
            from torch.autograd.graph import Node, _engine_run_backward as run
            from torch.autograd.function import BackwardCFunction
            class MineBackward(BackwardCFunction): pass
            def bug(is_backward=True): add(untyped(40), 10, is_backward)
            """
        return run_script(torch, dedent(start) + script)

    @pytest.mark.parametrize(
        ("anomaly", "script", "node", "line"),
        [
            (True, "run([Node('MulBackward0', bug)])", "MulBackward0", 7),
            (False, "run([Node('MulBackward0', bug)])", "MulBackward0", None),
            (True, "run([Node('SinBackward0', int)], bug)", "MulBackward0", None),
            (True, "run([Node('MulBackward0', int)]); bug()", "MulBackward0", None),
            (True, "run([Node('MulBackward0', int)], lambda: bug(False))", "aten::add_", None),
            (True, "MineBackward().apply(lambda: bug(False))", "MineBackward", 9),
            (False, "MineBackward().apply(lambda: bug(False))", "MineBackward", None),
            (True, "MineBackward().apply(bug)", "MulBackward0", None),
            (True, "MineBackward().apply(int); bug(False)", "aten::add_", None),
        ],
    )
    def test_node_and_forward_line(self, torch: Runner, anomaly: bool, script: str, node: str, line: int) -> None:
        run = self.play(torch, anomaly, script)
        assert run.finding["operator"] == node
        assert places(run.finding.get("forward_stack", [])) == ([("model.py", line)] if line else [])
        assert (f"  forward call at forward (model.py:{line})\n" in run.stderr) == bool(line)

    @pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
    @pytest.mark.parametrize("anomaly", [False, True])
    def test_with_pytorch_on_the_cpu(self, standin: Runner, anomaly: bool) -> None:
        script = f"""
            import driver, torch
            class Buggy(torch.autograd.Function):
                forward = staticmethod(lambda context, x: 2 * x)
                @staticmethod
                def backward(context, gradient):
                    driver.store_word(driver.allocate(40), 10)
                    return 2 * gradient
            x = torch.ones(3, requires_grad=True)
            torch.autograd.set_detect_anomaly({anomaly})
            y = Buggy.apply(x * 3)
            y.sum().backward()
            print(x.grad.tolist())
            """
        run = run_script(standin, script)
        assert (run.stdout, run.finding["operator"]) == ("[6.0, 6.0, 6.0]\n", "BuggyBackward")
        assert (("script.py", 10) in places(run.finding.get("forward_stack", []))) == anomaly


class TestTriton:
    START = """
        from types import SimpleNamespace as Object
        from arrays import tensor, driver
        from triton.backends.nvidia.driver import CudaLauncher
        names = ["MODE", "out", "index", "BLOCK"]
        kinds = dict(zip(names, ["constexpr", "*i32", "i64", "constexpr"]))
        source = Object(fn=Object(arg_names=names), signature=kinds, constants={(0,): 'a\\t"b"', (3,): 256})
        metadata = Object(name="store_words", num_warps=4, num_stages=3, maxnreg=None)
        launcher = CudaLauncher(source, metadata)
        def launch(out, index): launcher(1, 1, 1, 0, 0, None, "mode", out, index, 256)
        """

    def play(self, standin: Runner, script: str) -> Run:
        return run_script(standin, dedent(self.START) + dedent(script))

    def test_the_whole_launch(self, standin: Runner) -> None:
        run = self.play(standin, "launch(tensor(10, (9, 10), (1, 9)), 90)")
        run.assert_finding(
            argument="out",
            tensor={"shape": [9, 10], "dtype": "int32", "strides": [1, 9], "element_size": 4, "offset": 40},
            grid=[1, 1, 1],
            constants={"MODE": 'a "b"', "BLOCK": "256"},
            config={"num_warps": "4", "num_stages": "3"},
        )
        (log,) = standin.folder.glob("logs*/*.jsonl")
        for text in (run.stderr, standin.bare(standin.build / "cudaguard", "report", log).stdout):
            assert "  the pointer is the kernel's argument 'out'\n" in text
            assert "  tensor: int32, shape (9, 10), strides (1, 9), starting 40 bytes into the buffer\n" in text
            assert "  grid: (1,1,1) blocks of (1,1,1) threads\n" in text
            assert '  constants: MODE=a "b", BLOCK=256\n  configuration: num_warps=4, num_stages=3\n' in text

    def test_the_python_module(self, standin: Runner) -> None:
        script = """
            import cudaguard
            launch(tensor(0, (100,), (1,)), 100)
            (it,) = set(cudaguard.findings())
            print(it.argument, it.tensor.shape, it.tensor.dtype, it.grid, it.constants["BLOCK"], it.operator)
            """
        assert self.play(standin, script).stdout == "out (100,) int32 (1, 1, 1) 256 None\n"

    def test_a_copy_of_the_launcher(self, standin: Runner) -> None:
        script = "import copy; launcher = copy.deepcopy(launcher); launch(tensor(0, (100,), (1,)), 100)"
        self.play(standin, script).assert_finding(argument="out")

    def test_a_view_that_is_left(self, standin: Runner) -> None:
        script = """
            whole = tensor(10, (20,), (1,))
            whole.untyped_storage = lambda: Object(nbytes=lambda: 80)
            launch(whole, 0)
            launch(tensor(10, (20,), (1,)), 20)
            """
        run = self.play(standin, script)
        assert (run.finding["severity"], form(run.finding)) == ("warning", ("int32", (20,), (1,)))

    def test_launches_that_cannot_be_told_apart(self, standin: Runner) -> None:
        script = """
            launcher.waits = False
            launch(tensor(0, (100,), (1,)), 100)
            launcher.waits = True
            launch(tensor(0, (10, 10), (10, 1)), 0)
            """
        self.play(standin, script).assert_finding(argument="out", tensor=None)

    def test_a_pointer_that_is_no_tensor(self, standin: Runner) -> None:
        run = self.play(standin, "launch(Object(data_ptr=lambda: driver.allocate(40)), 10)")
        run.assert_finding(argument="out", tensor=None)

    @pytest.mark.parametrize(
        "script",
        [
            "launch(tensor(0, (100,), (1,)), 0); driver.store_word(driver.allocate(40), 10)",
            "metadata.name = 'other'; launcher = CudaLauncher(source, metadata); launch(tensor(0, (100,), (1,)), 100)",
        ],
    )
    def test_other_launches_get_none_of_it(self, standin: Runner, script: str) -> None:
        self.play(standin, script).assert_finding(argument=None, tensor=None, constants=None)


class TestCompiledTriton:
    """Inductor's cache has a copy of the kernel, and a module that launches it and says where it came from."""

    KERNEL = "def put(out,\n        index):\n    # a comment\n\n    tl.store(out + index, 7)\n"
    COPY, MODULE = (f"cache/{letter * 2}/c{letter * 51}.py" for letter in "km")

    def play(self, standin: Runner, original: str, *flags: str) -> Run:
        add_module(standin, "mine.py", original)
        add_module(standin, self.COPY, f"import triton\n@triton.jit\n{self.KERNEL}")
        origin = f"import driver\n# Original path: {standin.folder}/site/mine.py:1\n"
        add_module(standin, self.MODULE, f"{origin}driver.store_word(driver.allocate(40), 10)")
        lines = with_kernel_lines(standin, standin.folder / "site" / self.COPY, 7)
        return run_script(standin, f"{lines}\nimport runpy; runpy.run_path('site/{self.MODULE}')", *flags)

    def test_the_line_is_the_users(self, standin: Runner) -> None:
        nested = "".join(f"    {line}" for line in self.KERNEL.splitlines(keepends=True))
        run = self.play(standin, f"import triton\n\n\ndef make():\n    @triton.jit\n{nested}")
        assert (place(run.finding), run.finding["source"]) == (("mine.py", 10), "tl.store(out + index, 7)")
        assert (run.finding["generated_file"].endswith(self.COPY), run.finding["generated_line"]) == (True, 7)
        assert "cache/" not in run.stderr

    @pytest.mark.parametrize("original", [KERNEL.replace("7", "8"), KERNEL * 2, ""], ids=["edited", "twice", "empty"])
    def test_an_original_that_is_in_doubt(self, standin: Runner, original: str) -> None:
        assert place(self.play(standin, original).finding) == (Path(self.COPY).name, 7)

    @pytest.mark.parametrize("file", ["mine.py", Path(COPY).name])
    def test_a_rule_may_name_either_place(self, standin: Runner, file: str) -> None:
        (standin.folder / "rules").write_text(f"kind=out-of-bounds file={file}\n")
        run = self.play(standin, self.KERNEL, "--suppressions=rules")
        assert (run.findings, run.summary["suppressed"]) == ([], 1)

    def test_a_rule_may_name_the_module_that_made_a_call(self, standin: Runner) -> None:
        call = "api.cuMemsetD8_v2(ctypes.c_uint64(allocate(40)), 0, ctypes.c_size_t(41))"
        add_module(standin, self.MODULE, f"from driver import *; {call}")
        script = f"import runpy; runpy.run_path('site/{self.MODULE}')"
        assert place(run_script(standin, script).finding) == ("script.py", 1)
        (standin.folder / "rules").write_text(f"file={Path(self.MODULE).name}\n")
        assert run_script(standin, script, "--suppressions=rules").summary["suppressed"] == 1


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("__global__ void store_words(int *to, long first, int value) {}", "to"),
        ("__global__ void __launch_bounds__(64)\nstore_words(A<1, 2> *__restrict__ to /* , */, long b, int c);", "to"),
        (
            "// __global__ void store_words(int *old, long b, int c)\n__global__ void store_words(int *a, long b, T c)",
            "a",
        ),
        ("__global__ void store_words(int *a, int b); __global__ void store_words(int *to, long b, int c);", "to"),
        ("__global__ void store_words(int *a, long b, int c); __global__ void store_words(T *to, long b, T c);", None),
        ("__global__ void store_words(int *const, long first, int value) {}", None),
        ("__global__ void store_words(int *to, MORE) {}", None),
        ("__global__ void store_words(\n#if A\nint *a,\n#else\nint *b,\n#endif\nint c) {}", None),
        ("void store_words(int *to, long first, int value) {}", None),
        ("__global__ void store_words(int *to, long first, int value /*", None),
    ],
)
def test_an_arguments_name_comes_from_the_source(standin: Runner, source: str, name: str | None) -> None:
    add_module(standin, "kernel.cu", source)
    lines = with_kernel_lines(standin, standin.folder / "site/kernel.cu", 1)
    run_script(standin, f"{lines}\ndriver.store_word(driver.allocate(40), 10)").assert_finding(argument=name)


def test_a_grid_is_given_only_if_it_is_known(standin: Runner) -> None:
    script = "import driver; x = driver.allocate(40); driver.store_word(x, 8, 3, waits=False)\n"
    run_script(standin, script + "driver.store_word(x, 0, 3)").assert_finding(grid=[1, 1, 1], block_size=[3, 1, 1])
    run_script(standin, script + "driver.store_word(x, 0, 4)").assert_finding(grid=None, block_size=None)


class TestCallSites:
    START = "from driver import *\na = allocate(40)\nb = allocate(80)\n"

    @pytest.mark.parametrize(
        ("script", "sizes"),
        [
            ("store_word(a, 20)\nstore_word(b, 20)\nstore_word(a, 20)", [40, 80]),
            ("store_word(a, 20)\nstore_word(a, 20)", [40]),
            ("for each in a, b: store_word(each, 20)", [40]),
            ("def step(): store_word(allocate(8), 20)\nstep()\nstep()", [8]),
        ],
    )
    def test_two_findings_need_two_calls_and_two_buffers(self, standin: Runner, script: str, sizes: list[int]) -> None:
        run = run_script(standin, self.START + script)
        assert [finding["allocation"]["size"] for finding in run.findings] == sizes
        (log,) = standin.folder.glob("logs*/*.jsonl")
        merged = standin.bare(standin.build / "cudaguard", "report", log).stdout
        assert merged.count("cudaguard: out-of-bounds write") == len(sizes)

    def test_a_call_that_is_queued_behind_the_first(self, standin: Runner) -> None:
        script = "for _ in range(3):\n    store_word(a, 20, waits=False)\n    store_word(b, 20)"
        run = run_script(standin, self.START + script)
        assert [finding["allocation"]["size"] for finding in run.findings] == [40, 80]
        assert sum(each["count"] for each in run.summary["counts"]) == 6


def test_pytests_frames_are_left_out(standin: Runner) -> None:
    add_module(standin, "test_it.py", "import driver\ndef test_it(): driver.store_word(driver.allocate(40), 10)")
    run = run_script(standin, "import pytest; pytest.main(['-p', 'no:cacheprovider', 'site/test_it.py'])")
    own = [place(frame)[0] for frame in run.finding["stack"] if not frame.get("runtime")]
    assert own == ["driver.py", "test_it.py"]
