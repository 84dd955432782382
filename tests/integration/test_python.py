"""Python stacks, and what the launcher arranges for Python frameworks."""

import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from harness import TESTS, Record, Run, Runner

MOCKS = TESTS / "mocks/python"
# Frames are laid out differently in each version, so others can be named, with colons between them.
PYTHONS = [sys.executable, *filter(None, os.environ.get("CUDAGUARD_TEST_PYTHONS", "").split(":"))]


def run_script(standin: Runner, text: str, *flags: str, python: str = sys.executable, **env: str) -> Run:
    script = standin.folder / "script.py"
    script.write_text(dedent(text).lstrip("\n"))
    path = f"{MOCKS}:{standin.folder / 'site'}"
    env = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", "ASAN_OPTIONS": "detect_leaks=0", **env}
    return standin.launched(python, script, flags=flags, env=env)


def python_frames(stack: list[Record]) -> list[tuple[str, str, int]]:
    frames = (frame for frame in stack if frame.get("file", "").endswith(".py"))
    return [(frame["function"], Path(frame["file"]).name, frame["line"]) for frame in frames]


def add_module(standin: Runner, name: str, text: str) -> None:
    path = standin.folder / "site" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text))


@pytest.mark.parametrize("python", PYTHONS)
class TestStacks:
    def test_lines_of_call_and_allocation(self, standin: Runner, python: str) -> None:
        script = """
            import driver
            def größen():
                yield driver.allocate(100)
            address = next(größen())
            driver.fill(address, 101)
            """
        finding = run_script(standin, script, python=python).finding
        assert python_frames(finding["stack"])[1:] == [("<module>", "script.py", 5)]
        allocation = python_frames(finding["allocation"]["stack"])
        assert allocation[1:] == [("größen", "script.py", 3), ("<module>", "script.py", 4)]

    def test_code_that_has_died(self, standin: Runner, python: str) -> None:
        script = """
            import driver
            addresses = []
            for number in range(100, 200):
                exec(compile("addresses.append(driver.allocate(100))", f"单元{number}.py", "exec"))
            driver.fill(addresses[50], 101)
            """
        stack = run_script(standin, script, python=python).finding["allocation"]["stack"]
        assert python_frames(stack)[1] == ("<module>", "单元150.py", 1)

    def test_code_that_differs_only_in_its_lines(self, standin: Runner, python: str) -> None:
        script = """
            import driver
            addresses = []
            for blanks in range(100):
                exec(compile("\\n" * blanks + "addresses.append(driver.allocate(100))", "cell.py", "exec"))
            driver.fill(addresses[50], 101)
            """
        stack = run_script(standin, script, python=python).finding["allocation"]["stack"]
        assert python_frames(stack)[1] == ("<module>", "cell.py", 51)

    def test_long_functions_that_differ_only_in_their_middle(self, standin: Runner, python: str) -> None:
        script = """
            import driver
            for blanks in (3, 6, 9):
                text = "def f():\\n" + " v = 1\\n" * 200 + "\\n" * blanks + " address = driver.allocate(100)\\n"
                text += "\\n" * (12 - blanks) + " v = 1\\n" * 200 + " return address"
                exec(compile(text, "cell.py", "exec"))
                address = f()
            driver.fill(address, 101)
            """
        stack = run_script(standin, script, python=python).finding["allocation"]["stack"]
        assert python_frames(stack)[1] == ("f", "cell.py", 211)

    def test_code_is_still_destroyed(self, standin: Runner, python: str) -> None:
        script = """
            import driver, weakref
            code = compile("driver.allocate(100)", "cell.py", "exec")
            exec(code)
            reference = weakref.ref(code)
            del code
            print(reference())
            """
        assert run_script(standin, script, python=python).stdout == "None\n"

    def test_lines_that_are_met_again(self, standin: Runner, python: str) -> None:
        """There are more of them than the library's cache of recent frames holds."""
        script = """
            import driver
            code = compile("addresses.append(driver.allocate(100))\\n" * 1500, "long.py", "exec")
            for _ in range(2):
                addresses = []
                exec(code)
            driver.fill(addresses[1234], 101)
            """
        stack = run_script(standin, script, python=python).finding["allocation"]["stack"]
        assert python_frames(stack)[1] == ("<module>", "long.py", 1235)

    def test_threads_that_come_and_go(self, standin: Runner, python: str) -> None:
        script = """
            import driver, threading
            def work(extra):
                driver.enter()
                for _ in range(100):
                    address = driver.allocate(100)
                driver.fill(address, 100 + extra)
            threads = [threading.Thread(target=work, args=(number == 2,)) for number in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            """
        assert python_frames(run_script(standin, script, python=python).finding["stack"])[1] == ("work", "script.py", 6)


class TestStartUp:
    def test_users_sitecustomize_still_runs(self, standin: Runner) -> None:
        add_module(standin, "sitecustomize.py", "owner = 'user'")
        script = "import sys; print(sys.modules['sitecustomize'].owner, 'cudaguard-python' in str(sys.path))"
        assert run_script(standin, script).stdout == "user False\n"

    def test_error_in_users_sitecustomize_is_shown(self, standin: Runner) -> None:
        add_module(standin, "sitecustomize.py", "import absent_module")
        assert "absent_module" in run_script(standin, "pass").stderr

    def test_users_settings_are_kept(self, standin: Runner) -> None:
        script = "import os; print(os.environ.get('XLA_PYTHON_CLIENT_ALLOCATOR'))"
        assert run_script(standin, script).stdout == "platform\n"
        assert run_script(standin, script, XLA_PYTHON_CLIENT_ALLOCATOR="bfc").stdout == "bfc\n"
        assert run_script(standin, script, "--framework-pools=0").stdout == "None\n"

    @pytest.mark.parametrize(
        ("version", "given", "expected"),
        [
            ((0, 10), "--a=1", "--a=1 --xla_gpu_generate_line_info=true"),
            ((0, 10), "--xla_gpu_generate_line_info=false", "--xla_gpu_generate_line_info=false"),
            ((0, 10), "flags.txt", "flags.txt"),
            ((0, 4), "--a=1", "--a=1"),
        ],
    )
    def test_xla_flags(self, standin: Runner, version: tuple[int, int], given: str, expected: str) -> None:
        add_module(standin, "jaxlib/__init__.py", "")
        add_module(standin, "jaxlib/version.py", f"__version_info__ = {version}")
        run = run_script(standin, "import os, jaxlib.version; print(os.environ['XLA_FLAGS'])", XLA_FLAGS=given)
        assert run.stdout == f"{expected}\n"

    @pytest.mark.parametrize(
        ("given", "flags", "expected"),
        [("-w", [], "-w -lineinfo"), ("-lineinfo", [], "-lineinfo"), ("", [], ""), ("-w", ["--access-checks=0"], "-w")],
    )
    def test_extensions(self, standin: Runner, given: str, flags: list[str], expected: str) -> None:
        module = "COMMON_NVCC_FLAGS = []\ndef _get_build_directory(name, verbose): return name"
        add_module(standin, "torch/__init__.py", "")
        add_module(standin, "torch/utils/cpp_extension.py", module)
        script = """
            import os, torch.utils.cpp_extension as it
            print(os.environ["NVCC_APPEND_FLAGS"], it.COMMON_NVCC_FLAGS, it._get_build_directory("mine", False))
            """
        rest = "['-lineinfo'] mine-cudaguard" if "-lineinfo" in expected else "[] mine"
        assert run_script(standin, script, *flags, NVCC_APPEND_FLAGS=given).stdout == f"{expected} {rest}\n"

    def test_unknown_version_runs_as_it_is(self, standin: Runner) -> None:
        add_module(standin, "numba/__init__.py", "")
        add_module(standin, "numba/cuda/dispatcher.py", "works = True")
        run = run_script(standin, "from numba.cuda.dispatcher import works; print(works)")
        assert (run.status, run.stdout) == (0, "True\n")
        assert "can't adapt numba.cuda.dispatcher" in run.stderr


class TestCupy:
    @pytest.mark.parametrize("pool", ["cupy.default_pool", "cupy.cuda.MemoryPool()"])
    @pytest.mark.parametrize("fence", ["off", "end"])
    def test_array_has_its_own_bounds(self, standin: Runner, pool: str, fence: str) -> None:
        script = f"import cupy, driver; array = {pool}.malloc(400); driver.fill(array.ptr, 401)"
        run = run_script(standin, script, f"--fence={fence}")
        assert (run.finding["kind"], run.finding["allocation"]["size"]) == ("out-of-bounds", 400)

    def test_array_is_freed_with_its_memory(self, standin: Runner) -> None:
        run = run_script(standin, "import cupy, driver; driver.fill(cupy.default_pool.malloc(400).ptr, 4)")
        run.assert_finding(kind="use-after-free")

    def test_full_pool_serves_without_a_guard_zone(self, standin: Runner) -> None:
        script = """
            import cupy, driver
            cupy.default_pool.malloc(4)
            array = cupy.default_pool.malloc(8192)
            driver.fill(array.ptr, 8192)
            """
        run_script(standin, script).assert_clean()

    def compiled(self, standin: Runner, option: str, **env: str) -> list[str]:
        """The lines of source that reach the compiler, then its options."""
        script = f"""
            from cupy.cuda import compiler
            print(*compiler._compile_with_cache_cuda("int x;", ("{option}",), "90"), sep="\\n")
            """
        return run_script(standin, script, CUPY_CACHE_DIR="cupy cache", **env).stdout.splitlines()

    def test_kernels_get_lines_in_a_lasting_file(self, standin: Runner) -> None:
        lines = self.compiled(standin, "-O3")
        (copy,) = (standin.folder / "cupy cache").iterdir()
        assert (lines, copy.read_text()) == ([f'#line 1 "{copy}"', "int x;", "('-O3', '-lineinfo')"], "int x;")

    def test_users_compiler_settings_are_kept(self, standin: Runner) -> None:
        assert self.compiled(standin, "-G") == ["int x;", "('-G',)"]
        assert self.compiled(standin, "-O3", CUPY_CACHE_IN_MEMORY="1") == ["int x;", "('-O3', '-lineinfo')"]


class TestViews:
    """The storage has 100 words, and each launch writes one word."""

    def triton(self, standin: Runner, arguments: str, *flags: str) -> Run:
        script = f"""
            from arrays import tensor
            from triton.backends.nvidia.driver import CudaLauncher
            CudaLauncher()(1, 1, 1, 0, 0, {arguments})
            """
        return run_script(standin, script, *flags)

    @pytest.mark.parametrize(
        ("view", "first", "last"), [("10, (20,), (1,)", 0, 19), ("0, (3, 2), (10, 1)", 0, 21), ("5, (9,), (0,)", 0, 0)]
    )
    def test_bounds_are_the_first_and_last_byte(self, standin: Runner, view: str, first: int, last: int) -> None:
        for index in (first, last):
            self.triton(standin, f"tensor({view}), {index}").assert_clean()
        run = self.triton(standin, f"tensor({view}), {last + 1}")
        run.assert_finding(kind="out-of-bounds", severity="warning", offset=4 * (last + 1), line=3)
        assert (run.status, run.finding["allocation"]["size"]) == (0, 4 * (last + 1))
        assert python_frames(run.finding["allocation"]["stack"])[1][1] == "arrays.py"

    def test_the_option_sets_the_severity(self, standin: Runner) -> None:
        arguments = "tensor(10, (20,), (1,)), -1"
        self.triton(standin, arguments, "--view-bounds=error").assert_finding(severity="error", offset=-4)
        self.triton(standin, arguments, "--view-bounds=off").assert_clean()

    def test_leaving_the_storage_is_always_an_error(self, standin: Runner) -> None:
        run = self.triton(standin, "tensor(10, (20,), (1,)), 90")
        run.assert_finding(severity="error", offset=400)

    @pytest.mark.parametrize("other", ["tensor(0, (100,), (1,))", "(tensor(0, (51,), (1,)),)", "tensor(0, (0,), (1,))"])
    def test_views_with_one_pointer_share_their_bounds(self, standin: Runner, other: str) -> None:
        self.triton(standin, f"tensor(0, (20,), (1,)), 50, {other}").assert_clean()

    @pytest.mark.parametrize("kernel", ["cupy.RawKernel()", "cupy.RawModule().get_function('')"])
    def test_a_cupy_view_lasts_for_one_launch(self, standin: Runner, kernel: str) -> None:
        script = f"""
            import arrays, cupy, driver
            kernel, backwards = {kernel}, arrays.array(50, (10,), (-1,))
            assert isinstance(kernel, cupy.RawKernel)
            kernel((1,), (1,), (backwards, -9))
            kernel((1,), (1,), args=(backwards, 1))
            driver.store_word(backwards.data.ptr, 2)
            """
        run = run_script(standin, script)
        run.assert_finding(severity="warning", offset=40)
        assert run.summary["warnings"] == 1
