"""Adapts PyTorch, Triton and JAX to cardless as they are imported.

The command carries this package, and every Python that starts under it imports it. So this module imports
nothing that Python has not loaded already.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# What to call before a module runs, and what to call with it afterwards.
_BEFORE = {
    "jax": "jax:prepare",
    "torch": "pytorch.settings:prepare",
    "torch.utils.cpp_extension": "pytorch.extensions:prepare",
    "triton": "triton:prepare",
}
_AFTER = {
    "jax._src.hardware_utils": "jax:see_devices",
    "jax._src.lib": "jax:replace_ptxas",
    "jax.experimental.mosaic.gpu.core": "jax:offer_ptxas",
    "torch": "pytorch:adapt",
    "torch._inductor.config": "pytorch.inductor:configure",
    "torch._inductor.runtime.benchmarking": "pytorch.inductor:skip_timing",
    "torch.utils.cpp_extension": "pytorch.extensions:keep_ptx",
    "torchaudio": "pytorch:adapt_companion",
    "torchvision": "pytorch:adapt_companion",
    "triton.backends.nvidia.compiler": "triton:keep_ptx",
    "triton.backends.nvidia.driver": "triton:skip_cache_flush",
    "triton.runtime.autotuner": "triton:skip_timing",
}


def _call(function: str | None, *arguments: object) -> None:
    if function:
        module, _, name = function.partition(":")
        getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)(*arguments)


class _Finder:
    """Lets the other finders find a module, and puts the adapters around its code."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _BEFORE and name not in _AFTER:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_adapted(module: ModuleType) -> None:
                # A loader may serve other modules too.
                if module.__name__ != name:
                    return execute(module)
                _call(_BEFORE.get(name))
                execute(module)
                _call(_AFTER.get(name), module)

            spec.loader.exec_module = execute_adapted  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _Finder())
