"""Runs in a trial's own Python. Once PyTorch is imported, it turns one setting off and keeps it off.

Standard library only, and valid on old interpreters. The `sitecustomize` that it hides is run as well.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any


def _pin(torch: Any, name: str) -> None:
    """Set one of cuDNN's flags to False, now and whenever the program assigns to it."""
    owner = torch.backends.cudnn
    setattr(owner, name, False)
    assign: Any = type(owner).__setattr__

    def assign_pinned(self: Any, key: str, value: Any) -> None:
        assign(self, key, False if key == name else value)

    owner.__class__ = type(type(owner).__name__, (type(owner),), {"__setattr__": assign_pinned})
    _pin_setter(torch, f"_set_cudnn_{name}", [True], False)


def _pin_setter(torch: Any, name: str, old: Any, new: Any) -> None:
    """Context managers such as `cudnn.flags` go round the attribute, to a function of the extension."""
    with suppress(AttributeError):
        setter = getattr(torch._C, name)
        setattr(torch._C, name, lambda *values: setter(*values[:-1], new if values[-1] in old else values[-1]))


def _tf32(torch: Any) -> None:
    _pin_setter(torch, "_set_cublas_allow_tf32", [True], False)
    _pin_setter(torch, "_set_float32_matmul_precision", ["high", "medium"], "highest")
    _pin_setter(torch, "_set_fp32_precision_setter", ["tf32"], "ieee")


def _cuda_graphs(torch: Any) -> None:
    """A mode such as `reduce-overhead` overrides the environment variable."""
    wrapper = torch._TorchCompileInductorWrapper
    apply_options = wrapper.apply_options

    def apply_without_graphs(self: Any, options: Any) -> None:
        apply_options(self, options)
        self.config["triton.cudagraphs"] = False

    wrapper.apply_options = apply_without_graphs


_FLAGS = {"cudnn": "enabled", "cudnn-autotune": "benchmark", "tf32": "allow_tf32"}
_ACTIONS = {"tf32": _tf32, "cuda-graphs": _cuda_graphs}


def _switch(torch: Any) -> None:
    try:
        name = os.environ["FIRSTFAULT_SWITCH"]
        if name in _FLAGS:
            _pin(torch, _FLAGS[name])
        if name in _ACTIONS:
            _ACTIONS[name](torch)
        open(os.environ["FIRSTFAULT_SWITCH_MARK"], "w").close()
    except Exception:  # noqa: BLE001 - With an unknown PyTorch there is no mark, and the answer says so.
        if os.environ.get("FIRSTFAULT_VERBOSE", "") not in ("", "0"):
            __import__("traceback").print_exc()


class _TorchFinder:
    """Lets the other finders find `torch`, and acts when its loader is done."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name == "torch" else []
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_switch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    _switch(module)

            spec.loader.exec_module = execute_and_switch
        return spec


if "FIRSTFAULT_SWITCH" in os.environ:
    sys.meta_path.insert(0, _TorchFinder())
    if "torch" in sys.modules:
        _switch(sys.modules["torch"])

# With this folder off the path, the import finds the job's own. If there is none, `site` expects the ImportError.
_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
