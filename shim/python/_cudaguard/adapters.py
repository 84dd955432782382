"""Adapts each Python framework. Compilers are asked for line information, as a cubin that has it carries its PTX."""

import contextlib
import functools
import hashlib
import os
from types import ModuleType
from typing import Any

from _cudaguard.autograd import annotate_graphs, annotate_python_nodes
from _cudaguard.cupy_kernels import adapt_raw_kernels
from _cudaguard.cupy_pool import guarded_pool_class
from _cudaguard.library import Library, find
from _cudaguard.triton_launches import adapt_launcher
from _cudaguard.views import array_spans, with_views

XLA_LINE_FLAG = "xla_gpu_generate_line_info"
# XLA aborts on a flag that it doesn't know, so older versions must not get this one.
FIRST_JAX_WITH_LINE_FLAG = (0, 8)


def run(adapter: str, module: ModuleType) -> None:
    if library := find():
        globals()[adapter](module, library)


def kept_on_disk(source: str) -> str:
    """CuPy compiles from a file that it deletes. This points the lines at a copy in its cache, for reports to quote."""
    if os.environ.get("CUPY_CACHE_IN_MEMORY", "0") != "0":
        return source
    folder = os.path.abspath(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache"))
    text = source.encode(errors="replace")
    path = f"{folder}/source-{hashlib.sha256(text).hexdigest()[:16]}.cu"
    if not (path.isascii() and path.isprintable()) or {'"', "\\"}.intersection(path):
        return source
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        with open(path, "xb") as copy:
            copy.write(text)
    return f'#line 1 "{path}"\n{source}' if os.path.exists(path) else source


def adapt_cupy(cuda: Any, library: Library) -> None:
    """Runs before CuPy makes its default pool."""
    if library.access_checks:
        compile_cached = cuda.compiler._compile_with_cache_cuda

        # The options are part of the key in CuPy's disk cache, so kernels that it built bare are kept apart.
        @functools.wraps(compile_cached)
        def compile_with_lines(source: str, options: tuple[str, ...], *rest: Any, **named: Any) -> Any:
            if not {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}.intersection(options):
                options = (*options, "-lineinfo")
                source = kept_on_disk(source)
            return compile_cached(source, options, *rest, **named)

        cuda.compiler._compile_with_cache_cuda = compile_with_lines
    if library.framework_pools:
        cuda.MemoryPool = guarded_pool_class(cuda, library)


def adapt_cupy_kernels(cupy: Any, library: Library) -> None:
    if library.views:
        adapt_raw_kernels(cupy, library)


def adapt_cupy_jit(interface: Any, library: Library) -> None:
    if library.views:
        interface._JitRawKernel.__call__ = with_views(interface._JitRawKernel.__call__, library, array_spans)


def adapt_triton(driver: Any, library: Library) -> None:
    adapt_launcher(driver.CudaLauncher, library)


def adapt_autograd_functions(function: Any, library: Library) -> None:
    annotate_python_nodes(function.BackwardCFunction, library)


def adapt_autograd_graphs(graph: Any, library: Library) -> None:
    if hasattr(graph, "_engine_run_backward"):  # from PyTorch 2.3 on
        annotate_graphs(graph, library)


def adapt_dynamo(trace_rules: Any, _library: Library) -> None:
    """torch.compile would take our wrappers for the user's code, and compile them."""
    trace_rules.SKIP_DIRS.append(os.path.dirname(__file__) + "/")
    trace_rules._recompile_re()


def adapt_numba(module: Any, library: Library) -> None:
    if not library.access_checks:
        return
    dispatcher = module.CUDADispatcher
    initialise = dispatcher.__init__

    @functools.wraps(initialise)
    def initialise_with_lines(self: Any, py_func: Any, targetoptions: dict[str, Any], *rest: Any, **named: Any) -> None:
        if not targetoptions.get("debug"):
            targetoptions = {**targetoptions, "lineinfo": True}
        initialise(self, py_func, targetoptions, *rest, **named)

    dispatcher.__init__ = initialise_with_lines
    # The key in Numba's disk cache leaves the options out, so it would serve kernels that were built without lines.
    dispatcher.enable_caching = lambda _self: None
    if library.views:
        module._Kernel.launch = with_views(module._Kernel.launch, library, array_spans)


def adapt_xla(version: Any, library: Library) -> None:
    flags = os.environ.get("XLA_FLAGS", "")
    names_a_file = flags.strip() and not flags.lstrip().startswith("--")
    has_flag = tuple(version.__version_info__) >= FIRST_JAX_WITH_LINE_FLAG
    if library.access_checks and has_flag and XLA_LINE_FLAG not in flags and not names_a_file:
        os.environ["XLA_FLAGS"] = f"{flags} --{XLA_LINE_FLAG}=true".strip()


def adapt_torch_extensions(cpp_extension: Any, library: Library) -> None:
    """The launcher's flag reaches nvcc through the environment, where ninja can't see it, so an extension that was
    built bare would be taken as up to date. A folder of their own keeps the two builds from replacing each other."""
    if not library.access_checks or "-lineinfo" not in os.environ.get("NVCC_APPEND_FLAGS", ""):
        return
    cpp_extension.COMMON_NVCC_FLAGS.append("-lineinfo")
    build_directory = cpp_extension._get_build_directory

    @functools.wraps(build_directory)
    def guarded_build_directory(name: str, *rest: Any, **named: Any) -> Any:
        return build_directory(f"{name}-cudaguard", *rest, **named)

    cpp_extension._get_build_directory = guarded_build_directory


def adapt_pytest(config: Any, _library: Library) -> None:
    """The name is that of the wheel's entry point, so pytest loads the plugin once even if it finds both."""
    config.default_plugins = (*config.default_plugins, "pytest_cudaguard")
