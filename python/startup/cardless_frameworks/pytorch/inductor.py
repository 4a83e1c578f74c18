"""Makes `torch.compile` choose its kernels without timing them, so that it is quick and the same in every run."""

from collections.abc import Callable
from typing import Any

import torch


def configure(config: Any) -> None:
    config.triton.autotune_pointwise = False
    # Channels last suits cuDNN. Here, turning the weights round in each step costs more than the convolutions.
    config.layout_optimization = False
    # Trees of graphs need the caching allocator, which is off under the checker.
    if torch.version.cuda and torch.cuda.get_allocator_backend() != "native":
        config.triton.cudagraph_trees = False


def skip_timing(benchmarking: Any) -> None:
    def run_once(self: Any, launch: Callable[[], object], *_: object, **options: Any) -> float | list[float]:
        launch()
        return [1.0] if options.get("return_mode") == "all" else 1.0

    for benchmarker in type(benchmarking.benchmarker).__mro__:
        if "benchmark_gpu" in vars(benchmarker):
            benchmarker.benchmark_gpu = run_once  # type: ignore[attr-defined]
