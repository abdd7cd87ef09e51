"""Which frame of a stack is the user's own."""

import os
import re
from collections.abc import Sequence

from firstfault.core.frame import Frame

_FRAMEWORKS = (
    "torch|torchvision|triton|cupy|cupyx|cupy_backends|numba|numba_cuda|cuda|nvidia|jax|jaxlib|tensorflow|keras|"
    "chainer|mxnet|paddle|numpy|firstfault"
)
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w*)")
_FRAMEWORK = re.compile(rf"/(?:site|dist)-packages/(?:{_FRAMEWORKS})/")
_PLUMBING = re.compile(
    r"""
      /lib(?:64)?/python\d\.\d+t?/(?!(?:site|dist)-packages/)   # the standard library
    | ^<(?:frozen\ |eval_with_key>)
    | /torchinductor_[^/]*/ | /[a-z2-7]{2}/c[a-z2-7]{51}\.py$   # code that torch.compile wrote
    | /firstfault/(?:agent|integrations)/
    | ^(?:cupy|cupy_backends)/.*\.pyx$
    | /lib(?:cu|nv|nccl|c10|torch|python|c\.|c-|stdc\+\+|pthread)[^/]*\.so[.\d]*$ | /libc\.so[.\d]*$
    | ^/usr/(?:local/cuda[^/]*/|include/) | /targets/[^/]+/include/ | \.cudafe1\.(?:stub\.c|cpp)$
    """,
    re.VERBOSE,
)
_GENERATED = re.compile(
    r"""
      ^<(?!stdin|i?python-input|cell|command)[^>]*>$            # exec, but not a prompt or a notebook's cell
    | /\.cache/pyg/ | /transformers_modules/                    # code that a library wrote or downloaded
    | /(?:[a-z_]+\.){2,}\w+_\w{8}\.py$                          # a temporary module, as PyTorch Geometric's are
    | /(?:__autograph_generated_file|tmp)\w{8}\.py$
    """,
    re.VERBOSE,
)
_WORKERS_START = re.compile(r"/multiprocess(?:ing)?/(?:spawn|forkserver|resource_tracker)\.py$")
"""What multiprocessing calls from a `python -c` of its own."""
_LAUNCH_STUB = re.compile(r"__device_stub_|__wrapper__device_stub_|^_*(?:lib)?cudart|^_*cuda[A-Z]|^cu[A-Z]|^_start$")


def user_frame(stack: Sequence[Frame]) -> Frame | None:
    """The innermost frame in the user's own code or, where all is installed, the innermost outside the framework.

    `stack` is innermost first. An installed program's start-up script is not the user's code.
    """
    if len(stack) > 1 and stack[-1].file == "<string>" and _WORKERS_START.search(_path(stack[-2])):
        stack = stack[:-1]
    installed = {found[1] for frame in stack if (found := _INSTALLED.search(_path(frame)))}
    frames = [frame for frame in stack if not (_is_plumbing(frame) or _cython_package(frame) in installed)]
    own = (frame for frame in frames if _is_own(frame, frames[-1]))
    outside = (frame for frame in frames if not _FRAMEWORK.search(_path(frame)))
    return next(own, None) or next(outside, None)


def place(frame: Frame | None) -> str:
    """As `train.py:24`."""
    if frame is None:
        return "an unknown line"
    name = os.path.basename(frame.file)
    return f"{name}:{frame.line}" if frame.line else f"{frame.function} in {name}"


def at(site: Frame | None) -> str:
    """` at train.py:24`, or nothing."""
    return f" at {place(site)}" if site else ""


def _is_own(frame: Frame, outermost: Frame) -> bool:
    is_generated = _GENERATED.search(_path(frame)) and frame.file != outermost.file  # `python -c` is `<string>` too.
    return not (is_generated or _INSTALLED.search(_path(frame)) or _is_entry_script(frame))


def _cython_package(frame: Frame) -> str | None:
    """Cython names a file as it was at the build, and a function with its whole module."""
    package, dot, _ = frame.function.partition(".")
    return package if package and dot and not _path(frame).startswith("/") else None


def _path(frame: Frame) -> str:
    return frame.file.replace("\\", "/")


def _is_plumbing(frame: Frame) -> bool:
    return bool(_PLUMBING.search(_path(frame)) or _LAUNCH_STUB.search(frame.function))


def _is_entry_script(frame: Frame) -> bool:
    return frame.function == "<module>" and bool(re.search(r"/bin/[^/.]+$", _path(frame)))
