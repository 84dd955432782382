"""Annotates the work of a backward pass with its node, and with the forward call if anomaly detection has kept that.

The name of a node that is written in C++ is on the native stack, so only anomaly detection needs a hook for those.
"""

import contextlib
import functools
import re
import sys
from collections.abc import Iterable
from typing import Any

from _cudaguard.annotations import keep
from _cudaguard.library import Library

FRAME = re.compile(r'  File "(.*)", line (\d+), in (.*)')
MAX_FRAMES = 32


def annotation(library: Library, node: Any, state: str) -> int:
    texts = reversed(node.metadata.get("traceback_", [])[-MAX_FRAMES:])
    frames = [("forward", frame[3], frame[1], frame[2]) for frame in map(FRAME.match, texts) if frame]
    return keep(library, [("node", node.name(), state), *frames])


def annotate_python_nodes(node_class: Any, library: Library) -> None:
    apply, annotate = node_class.apply, library.annotate_node
    named = functools.lru_cache(1024)(lambda name: keep(library, [("node", name, "running")]))

    @functools.wraps(apply)
    def apply_annotated(self: Any, *gradients: Any, **rest: Any) -> Any:
        try:
            is_kept = sys.modules["torch"].is_anomaly_enabled()
            number = annotation(library, self, "running") if is_kept else named(type(self).__name__)
        except Exception:  # it isn't in a graph
            number = 0
        outer = annotate(number)
        try:
            return apply(self, *gradients, **rest)
        finally:
            annotate(outer)

    node_class.apply = apply_annotated


def hook_graph(library: Library, outputs: Iterable[Any], undo: contextlib.ExitStack) -> None:
    def start(number: int, _gradients: Any) -> None:
        library.annotate_node(number)

    undo.callback(library.end_nodes)
    waiting: list[Any] = [getattr(output, "grad_fn", None) or getattr(output, "node", None) for output in outputs]
    seen = {None}
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        waiting += [following for following, _ in node.next_functions]
        # A hook on a leaf's node could make it copy its gradient.
        if node.next_functions and "traceback_" in node.metadata:
            undo.callback(node.register_prehook(functools.partial(start, annotation(library, node, "started"))).remove)


def annotate_graphs(graph: Any, library: Library) -> None:
    run = graph._engine_run_backward

    @functools.wraps(run)
    def run_annotated(outputs: Any, *arguments: Any, **named: Any) -> Any:
        compiler = sys.modules.get("torch._dynamo.compiled_autograd")  # which would trace our hooks
        if not graph.torch.is_anomaly_enabled() or getattr(compiler, "compiled_autograd_enabled", False):
            return run(outputs, *arguments, **named)
        with contextlib.ExitStack() as undo:
            with contextlib.suppress(Exception):  # a wrong argument is for PyTorch to judge
                hook_graph(library, outputs, undo)
            return run(outputs, *arguments, **named)

    graph._engine_run_backward = run_annotated
